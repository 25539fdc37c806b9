import { createSocket, type Socket } from 'node:dgram'
import { once } from 'node:events'
import type { EchoOptions } from './server.ts'

/** Answers each datagram with its text, as `request`, and with who answered. */
export async function startUdpEcho(socket: string, service: string, options: EchoOptions = {}): Promise<Socket> {
  const { namespace, pod } = options
  const server = createSocket('udp4', (datagram, { address, port }) => {
    server.send(JSON.stringify({ service, namespace, pod, request: datagram.toString() }), port, address)
  })
  const [host, port] = socket.split(':')
  await once(server.bind(Number(port), host), 'listening')
  return server
}
