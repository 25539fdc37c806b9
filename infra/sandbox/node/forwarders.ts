import { createSocket, type Socket as UdpSocket } from 'node:dgram'
import { once } from 'node:events'
import { connect, createServer } from 'node:net'

export interface Address {
  host: string
  port: number
}

/** Chooses where a new connection goes. */
type Pick = () => Address | undefined

/** Listens, and returns how to stop. */
type Forwarder = (at: Address, pick: Pick) => Promise<() => void>

/** Once it is stopped it refuses new connections, and those that it has go on until one side ends them. */
const forwardTcp: Forwarder = async (at, pick) => {
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const target = pick()
    if (!target) return void client.resetAndDestroy()
    const pod = connect({ ...target, allowHalfOpen: true, noDelay: true })
    pod.on('error', () => client.resetAndDestroy())
    client.on('error', () => pod.destroy())
    client.pipe(pod).pipe(client)
  })
  await once(server.listen(at), 'listening')
  return () => void server.close()
}

/** How long conntrack remembers a UDP flow. */
const FLOW_TIMEOUT = 30_000

/** A client's datagrams all go to one pod, from a socket of their own, so that replies find their way back. */
const forwardUdp: Forwarder = async (at, pick) => {
  const flows = new Map<string, { socket: UdpSocket; target: Address; idle: NodeJS.Timeout }>()
  const server = createSocket('udp4')

  function end(client: string): void {
    clearTimeout(flows.get(client)?.idle)
    flows.get(client)?.socket.close()
    flows.delete(client)
  }

  server.on('message', (datagram, { address, port }) => {
    const client = `${address}:${port}`
    let flow = flows.get(client)
    if (!flow) {
      const target = pick()
      if (!target) return
      const socket = createSocket('udp4', (reply) => server.send(reply, port, address))
      socket.on('error', () => end(client)).bind(0, at.host)
      flows.set(client, (flow = { socket, target, idle: setTimeout(end, FLOW_TIMEOUT, client) }))
    }
    flow.idle.refresh()
    flow.socket.send(datagram, flow.target.port, flow.target.host)
  })
  await once(server.bind(at.port, at.host), 'listening')
  return () => {
    for (const client of flows.keys()) end(client)
    server.close()
  }
}

/** By a Service port's `protocol`. */
export const FORWARDERS: Partial<Record<string, Forwarder>> = { TCP: forwardTcp, UDP: forwardUdp }
