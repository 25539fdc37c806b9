import { join } from 'node:path'
import { isLoopback } from '../../lib/support/loopback.ts'
import { quote, SYSTEM_AUTHORITIES } from '../../lib/support/nginx.ts'
import { freePort } from './processes.ts'

export interface Surroundings {
  /** Where a backend's `host:port` is to be found. The answer must be on loopback. */
  locate?: (host: string, port: number) => string | Promise<string>
  /** Listens on the very ports that the configuration names, which below 1024 takes root. */
  realPorts?: boolean
}

/** The API server refuses loopback addresses for endpoints, so a pod at 10.x.y.z listens on 127.x.y.z. */
export const onLoopback = (address: string): string => address.replace(/^10\./, '127.')

const STATEMENT = /((?:\s|#.*)*)((?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\$\{\w+\}|[^"';{}])*)([;{}])/gy
const NAMES_A_FILE = /^(pid|include|auth_basic_user_file|\w+_temp_path|(proxy_|grpc_)?ssl_(\w+_)?certificate(_key)?)$/

/** Changes only what a container would have kept apart: files, listening sockets, and the way to backends. */
export class Relocation {
  /** The port that nginx really listens on, by the port in its configuration. It stays from one version to the next. */
  readonly ports = new Map<number, number>()
  readonly #upstreams = new Set<string>()

  constructor(
    private readonly root: string,
    private readonly address: string,
    private readonly surroundings: Surroundings,
  ) {}

  /** Learns of the upstreams that a file defines, which other files may use. */
  note(config: string): void {
    for (const [, name = ''] of config.matchAll(/\bupstream\s+([\w.-]+)\s*\{/g)) this.#upstreams.add(name)
  }

  async of(config: string): Promise<string> {
    this.note(config)
    let relocated = ''
    let read = 0
    for (const [whole, before = '', statement = '', end = ''] of config.matchAll(STATEMENT)) {
      const changed = end === ';' ? await this.#directive(statement) : statement
      if (changed !== undefined) relocated += before + changed + end
      read += whole.length
    }
    return relocated + config.slice(read)
  }

  async #directive(statement: string): Promise<string | undefined> {
    const [name = '', word = '', ...rest] = statement.trim().split(/\s+/)
    const first = word.replace(/^"(.*)"$/, '$1')
    const withFirst = (value: string) => [name, value, ...rest].join(' ')
    if (name === 'worker_processes') return withFirst('1')
    if (NAMES_A_FILE.test(name) && first.startsWith('/') && first !== SYSTEM_AUTHORITIES)
      return withFirst(quote(join(this.root, first)))
    if (name === 'listen' || name === 'pass')
      return first.startsWith('[') ? undefined : withFirst(await this.#socket(first))
    // Its name is looked up at the resolver, which is on loopback.
    if (name === 'server' && rest.includes('resolve')) return statement
    if (name === 'server' || name === 'resolver')
      return withFirst(await this.#backend(first, name === 'server' ? 80 : 53))
    const [, scheme, authority = '', path = ''] = /^(https?|grpcs?):\/\/([^/$]+)(.*)$/.exec(first) ?? []
    if (!name.endsWith('_pass') || !scheme || this.#upstreams.has(authority)) return statement
    return withFirst(`"${scheme}://${await this.#backend(authority, scheme === 'https' ? 443 : 80)}${path}"`)
  }

  async #socket(listen: string): Promise<string> {
    const port = Number(listen.split(':').at(-1))
    while (!this.ports.has(port)) {
      const free = this.surroundings.realPorts ? port : await freePort(this.address)
      if (![...this.ports.values()].includes(free)) this.ports.set(port, free)
    }
    return `${this.address}:${this.ports.get(port) ?? 0}`
  }

  async #backend(authority: string, defaultPort: number): Promise<string> {
    const [, host = '', port = defaultPort] = /^(.*?)(?::(\d+))?$/.exec(authority) ?? []
    const located = (await this.surroundings.locate?.(host, Number(port))) ?? `${onLoopback(host)}:${port}`
    if (!isLoopback(located.replace(/:\d+$/, ''))) throw new Error(`The backend ${authority} is not on loopback`)
    return located
  }
}
