import { appendFileSync, mkdirSync } from 'node:fs'
import { createServer } from 'node:https'
import type { Server } from 'node:net'
import { join } from 'node:path'
import type { KeyPair } from '../../../lib/support/x509.ts'
import { listen } from '../gateway/echo/server.ts'

/** What pods have printed. Each has a file too, which outlives it. */
export class PodLogs {
  readonly #lines = new Map<string, { at: number; text: string }[]>()

  constructor(private readonly directory: string) {
    mkdirSync(directory, { recursive: true })
  }

  /** `pod` is `namespace/name`. */
  write(pod: string, text: string): void {
    const lines = this.#lines.get(pod) ?? []
    this.#lines.set(pod, lines)
    lines.push({ at: Date.now(), text })
    appendFileSync(join(this.directory, `${pod.replace('/', '_')}.log`), `${new Date().toISOString()} ${text}\n`)
  }

  /** The part of the kubelet's API that the API server calls for `kubectl logs`. */
  serve(host: string, tls: KeyPair): Promise<Server> {
    const server = createServer(tls, (request, response) => {
      const { pathname, searchParams } = new URL(request.url ?? '', `https://${host}`)
      const [, pod] = /^\/containerLogs\/([^/]+\/[^/]+)\/[^/]+$/.exec(pathname) ?? []
      if (!pod) return void response.writeHead(404).end()
      const since = Date.parse(searchParams.get('sinceTime') ?? '') || 0
      const lines = this.#lines.get(pod)?.filter(({ at }) => at >= since) ?? []
      response.end(lines.map(({ text }) => `${text}\n`).join(''))
    })
    return listen(server, `${host}:0`)
  }
}
