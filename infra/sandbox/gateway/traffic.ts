// Clients that notice when a Gateway drops anything.
import { once } from 'node:events'
import { Agent, request, type IncomingMessage } from 'node:http'
import { text } from 'node:stream/consumers'
import { setTimeout as pause } from 'node:timers/promises'
import { WebSocket } from 'ws'
import { messageOf } from '../../../lib/contract/index.ts'

export interface Door {
  host: string
  port: number
}

export interface Load {
  sent: number
  /** How many went over a connection that had been used before. */
  reused: number
  failures: string[]
}

/** Sends POSTs, which nothing may retry, over kept-alive connections until the function that it returns is called. */
export function keepAliveLoad(door: Door, connections = 8): () => Promise<Load> {
  const agent = new Agent({ keepAlive: true })
  const load: Load = { sent: 0, reused: 0, failures: [] }
  const stopping = new AbortController()
  async function post(): Promise<void> {
    const sending = request({ ...door, agent, method: 'POST' }).end('body')
    const [response] = (await once(sending, 'response')) as [IncomingMessage]
    await text(response)
    if (sending.reusedSocket) load.reused++
    if (response.statusCode !== 200) throw new Error(`status ${String(response.statusCode)}`)
  }
  const clients = Array.from({ length: connections }, async () => {
    while (!stopping.signal.aborted) {
      load.sent++
      await post().catch((error: unknown) => load.failures.push(messageOf(error)))
      // Leaves the processor some time for what is being tried.
      await pause(5)
    }
  })
  return async () => {
    stopping.abort()
    await Promise.all(clients)
    agent.destroy()
    return load
  }
}

export async function openSocket({ host, port }: Door): Promise<WebSocket> {
  const socket = new WebSocket(`ws://${host}:${port}/`)
  await once(socket, 'open')
  // A socket that is cut closes too, which is what `echoes` looks at.
  return socket.on('error', () => undefined)
}

/** Whether a message still gets to the backend and back. */
export function echoes(socket: WebSocket): Promise<boolean> {
  if (socket.readyState !== WebSocket.OPEN) return Promise.resolve(false)
  return new Promise((resolve) => {
    const done = (isOpen: boolean) => {
      socket.off('message', echoed).off('close', closed)
      resolve(isOpen)
    }
    const [echoed, closed] = [done.bind(undefined, true), done.bind(undefined, false)]
    socket.on('message', echoed).on('close', closed).send('hello')
  })
}
