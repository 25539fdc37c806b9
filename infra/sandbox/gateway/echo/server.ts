import { once } from 'node:events'
import type { Server, Socket } from 'node:net'
import { TLSSocket, type TlsOptions } from 'node:tls'

/** The replies of every echo server have the form that the Gateway API conformance suite reads. */
export interface EchoOptions {
  namespace?: string
  pod?: string
  /** Serves TLS. With `ca`, it asks for a client certificate, and hangs up on one that `ca` did not sign. */
  tls?: Pick<TlsOptions, 'cert' | 'key' | 'ca'>
}

const connections = new WeakMap<Server, Set<Socket>>()

/** `socket` is `host:port`. */
export async function listen<T extends Server>(server: T, socket: string): Promise<T> {
  const open = new Set<Socket>()
  connections.set(server, open)
  server.on('connection', (connection: Socket) => {
    open.add(connection.on('close', () => open.delete(connection)))
  })
  server.prependListener('secureConnection', (connection: TLSSocket) => {
    if (connection.getPeerX509Certificate() && !connection.authorized) connection.destroy()
  })
  const [host, port] = socket.split(':')
  await once(server.listen(Number(port), host), 'listening')
  return server
}

/** Ends its connections too, as the death of a process would. */
export function closeServer(server: Server): void {
  server.close()
  connections.get(server)?.forEach((connection) => connection.destroy())
}

export const serverTls = (tls: EchoOptions['tls']): TlsOptions => ({
  ...tls,
  requestCert: tls?.ca !== undefined,
  rejectUnauthorized: false,
})

export function describeTls(socket: Socket) {
  if (!(socket instanceof TLSSocket)) return undefined
  const peer = socket.getPeerX509Certificate()
  return {
    version: socket.getProtocol(),
    cipherSuite: socket.getCipher().standardName,
    serverName: (socket as { servername?: string | false }).servername || '',
    negotiatedProtocol: socket.alpnProtocol || '',
    peerCertificates: peer ? [peer.toString()] : [],
  }
}
