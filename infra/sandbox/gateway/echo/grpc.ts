import { createSecureServer, createServer, type Http2ServerRequest, type Http2ServerResponse } from 'node:http2'
import type { Server } from 'node:net'
import { listen, serverTls, type EchoOptions } from './server.ts'

/** It has the methods `Echo` and `EchoTwo`. */
export const GRPC_ECHO_SERVICE = 'gateway_api_conformance.echo_basic.grpcecho.GrpcEcho'

const METHODS = ['Echo', 'EchoTwo'].map((method) => `/${GRPC_ECHO_SERVICE}/${method}`)
const STATUS = { ok: 0, unimplemented: 12 }

const varint = (value: number): number[] => (value < 0x80 ? [value] : [(value & 0x7f) | 0x80, ...varint(value >> 7)])

/** A protobuf field that holds a string or a message. The reply has no other types, so it needs no library. */
function field(number: number, ...content: (string | Buffer)[]): Buffer {
  const bytes = Buffer.concat(content.map((part) => Buffer.from(part)))
  return Buffer.concat([Buffer.from([(number << 3) | 2, ...varint(bytes.length)]), bytes])
}

/** A byte that says that it is not compressed, its length, and the message. */
function frame(message: Buffer): Buffer {
  const prefix = Buffer.alloc(5)
  prefix.writeUInt32BE(message.length, 1)
  return Buffer.concat([prefix, message])
}

/** Answers each call with its method, metadata and authority, and with who answered. */
export function startGrpcEcho(socket: string, service: string, options: EchoOptions = {}): Promise<Server> {
  const { namespace = '', pod = '', tls } = options

  function answer({ url, headers, authority }: Http2ServerRequest, response: Http2ServerResponse): void {
    const isKnown = METHODS.includes(url)
    const method = field(1, url)
    const metadata = Object.entries(headers).map(([key, value]) => field(2, field(1, key), field(2, String(value))))
    const context = field(4, field(1, namespace), field(3, service), field(4, pod))
    response.setHeader('content-type', 'application/grpc')
    response.addTrailers({ 'grpc-status': isKnown ? STATUS.ok : STATUS.unimplemented })
    response.end(isKnown ? frame(field(1, method, ...metadata, field(3, authority), context)) : '')
  }

  const server = tls ? createSecureServer(serverTls(tls)) : createServer()
  server.on('request', (request: Http2ServerRequest, response: Http2ServerResponse) => {
    request.resume().on('end', () => answer(request, response))
  })
  return listen<Server>(server, socket)
}
