import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import { createServer as createH2cServer, Http2ServerRequest, type Http2ServerResponse } from 'node:http2'
import { createServer as createHttpsServer } from 'node:https'
import type { Server } from 'node:net'
import { setTimeout as pause } from 'node:timers/promises'
import { WebSocketServer } from 'ws'
import { describeTls, listen, serverTls, type EchoOptions } from './server.ts'

export interface HttpEchoOptions extends EchoOptions {
  /** Speaks HTTP/2 without TLS, and nothing else. */
  h2c?: boolean
  /** Reports headers as Go does: each as the list of its values, under a name such as `X-Forwarded-For`. */
  headerLists?: boolean
  /** Gets a line for each request that is echoed. It is how a mirror is seen to work. */
  log?: (line: string) => void
}

type Request = IncomingMessage | Http2ServerRequest
type Response = ServerResponse | Http2ServerResponse

const MAX_HEADER_SIZE = 1 << 20

/** Waits for a time such as `300ms` or `1.5s`. */
async function delay(duration: string | null): Promise<void> {
  const [, amount, unit] = /^([\d.]+)(ms|s)$/.exec(duration ?? '') ?? []
  if (amount) await pause(Number(amount) * (unit === 's' ? 1000 : 1), undefined, { ref: false })
}

const capitalised = (name: string): string => name.toLowerCase().replace(/(^|-)[a-z]/g, (start) => start.toUpperCase())

function headerListsOf({ rawHeaders }: Request): Record<string, string[]> {
  const lists = new Map<string, string[]>()
  for (let at = 0; at < rawHeaders.length; at += 2) {
    const [name = '', value = ''] = rawHeaders.slice(at, at + 2)
    lists.set(capitalised(name), [...(lists.get(capitalised(name)) ?? []), value])
  }
  return Object.fromEntries(lists)
}

class HttpEcho {
  /** How often each request, known by its `uuid`, has been made to fail. */
  readonly #failures = new Map<string, number>()

  constructor(
    private readonly service: string,
    private readonly options: HttpEchoOptions,
  ) {}

  readonly handle = (request: Request, response: Response): void => {
    let bytes = 0
    request.on('data', (chunk: Buffer) => (bytes += chunk.length))
    request.on('end', () => void this.#answer(request, response, bytes).catch(() => response.destroy()))
  }

  async #answer(request: Request, response: Response, bytes: number): Promise<void> {
    const query = new URLSearchParams(/\?.*/.exec(request.url ?? '')?.[0])
    if (this.#isToFail(query)) return this.#fail(request, response, query)
    const { namespace, pod, headerLists, log } = this.options
    const { method, url: path = '', socket } = request
    log?.(`Echoing back request made to ${path} to client (${socket.remoteAddress ?? ''})`)
    const lists = headerListsOf(request)
    const description = {
      ...{ service: this.service, namespace, pod, method, path },
      host: request instanceof Http2ServerRequest ? request.authority : request.headers.host,
      proto: `HTTP/${request.httpVersion}`,
      httpPort: String(socket.localPort),
      headers: headerLists ? lists : request.headers,
      tls: describeTls(socket),
      bytes,
    }
    await delay(query.get('delay'))
    for (const asked of lists['X-Echo-Set-Header']?.flatMap((value) => value.split(',')) ?? []) {
      const [, name, value = ''] = /([\w-]+):\s*(.*)/.exec(asked) ?? []
      if (name) response.appendHeader(name, value)
    }
    response.setHeader('content-type', 'application/json')
    response.end(`${JSON.stringify(description, null, 2)}\n`)
  }

  #isToFail(query: URLSearchParams): boolean {
    const uuid = query.get('uuid') ?? ''
    const failures = this.#failures.get(uuid) ?? 0
    const isToFail = failures < Number(query.get('succeedAfter'))
    if (isToFail) this.#failures.set(uuid, failures + 1)
    return isToFail
  }

  async #fail(request: Request, response: Response, query: URLSearchParams): Promise<void> {
    await delay(query.get('delayRetry'))
    const status = Number(query.get('responseCode'))
    if (status) response.writeHead(status).end()
    else if (this.options.tls ?? this.options.h2c) response.destroy()
    else request.socket.resetAndDestroy()
  }
}

/**
 * Answers with a description of the request, once all of its body has come, and sends a WebSocket's messages back.
 *
 * - Each `name: value` in the request header `X-Echo-Set-Header` becomes a response header.
 * - `?delay=1s` holds the answer back.
 * - `?uuid=ID&succeedAfter=2` fails the first two requests with that ID: with the status in `responseCode`, or else by
 *   resetting the connection. `delayRetry` holds each failure back.
 */
export function startEcho(socket: string, service: string, options: HttpEchoOptions = {}): Promise<Server> {
  const { handle } = new HttpEcho(service, options)
  if (options.h2c) return listen(createH2cServer(handle), socket)
  // No limit on how long a connection idles, so that the echo never closes one just as nginx uses it again.
  const limits = { maxHeaderSize: MAX_HEADER_SIZE, keepAliveTimeout: 0 }
  const server = options.tls
    ? createHttpsServer({ ...limits, ...serverTls(options.tls) }, handle)
    : createServer(limits, handle)
  const webSockets = new WebSocketServer({ noServer: true })
  server.on('upgrade', (request: IncomingMessage, connection, head) => {
    webSockets.handleUpgrade(request, connection, head, (peer) => {
      peer.on('message', (message, binary) => peer.send(message, { binary }))
      peer.on('error', () => peer.terminate())
    })
  })
  return listen(server, socket)
}
