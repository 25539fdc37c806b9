import { createServer, type Server, type Socket } from 'node:net'
import { createInterface } from 'node:readline'
import { createServer as createTlsServer } from 'node:tls'
import { describeTls, listen, serverTls, type EchoOptions } from './server.ts'

/** The conformance suite expects these very words. */
export const TCP_GREETING = 'Gateway API Test TCP Server'

/** Greets, and then answers line by line: `PING` with `PONG`, `IS_TLS` with a boolean, and `TEST` with who it is. */
export function startTcpEcho(socket: string, service: string, options: EchoOptions = {}): Promise<Server> {
  const { namespace, pod, tls } = options
  const isTLS = tls !== undefined

  function converse(connection: Socket): void {
    const answers = new Map([
      ['PING', 'PONG'],
      ['IS_TLS', String(isTLS)],
      ['TEST', JSON.stringify({ service, namespace, pod, isTLS, tls: describeTls(connection) })],
    ])
    const hangUp = () => connection.destroy()
    connection.on('error', hangUp).write(`${TCP_GREETING}\n`)
    createInterface(connection)
      .on('error', hangUp)
      .on('line', (line: string) => {
        const answer = answers.get(line)
        if (answer) connection.write(`${answer}\n`)
      })
  }

  return listen(tls ? createTlsServer(serverTls(tls), converse) : createServer(converse), socket)
}
