import { randomInt } from 'node:crypto'
import { existsSync, readFileSync } from 'node:fs'
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { isLoopback } from '../../lib/support/loopback.ts'
import { quote } from '../../lib/support/nginx.ts'
import { freePort, startChild, until } from './processes.ts'
import { nginxProgram } from './tools.ts'

export interface NginxOptions {
  /** The container's files, by absolute path. */
  files: Map<string, string>
  /** The main configuration among them. */
  config: string
  /** The loopback address to listen on. By default it gets one of its own. */
  address?: string
  /** Where a backend's `host:port` is to be found. The answer must be on loopback. */
  locate?: (host: string, port: number) => string | Promise<string>
}

export interface Nginx {
  address: string
  /** The port that it really listens on, by the port in its configuration. */
  ports: Map<number, number>
  log(): string
  /** Stops accepting connections, and resolves once those that it has are finished. */
  drain(): Promise<void>
  stop(): Promise<void>
}

/** The API server refuses loopback addresses for endpoints, so a pod at 10.x.y.z listens on 127.x.y.z. */
export const onLoopback = (address: string): string => address.replace(/^10\./, '127.')

const STATEMENT = /((?:\s|#.*)*)((?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\$\{\w+\}|[^"';{}])*)([;{}])/gy
const NAMES_A_FILE = /^(pid|include|\w+_temp_path|(proxy_)?ssl_(\w+_)?(certificate|certificate_key))$/

/** Changes only what a container would have kept apart: files, listening sockets, and the way to backends. */
class Relocation {
  readonly ports = new Map<number, number>()
  readonly #upstreams = new Set<string>()
  readonly #locate: NonNullable<NginxOptions['locate']>

  constructor(
    private readonly root: string,
    private readonly address: string,
    { files, locate }: NginxOptions,
  ) {
    this.#locate = locate ?? ((host, port) => `${onLoopback(host)}:${port}`)
    for (const content of files.values())
      for (const [, name = ''] of content.matchAll(/\bupstream\s+([\w.-]+)\s*\{/g)) this.#upstreams.add(name)
  }

  async of(config: string): Promise<string> {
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
    if (NAMES_A_FILE.test(name) && first.startsWith('/')) return withFirst(quote(join(this.root, first)))
    if (name === 'listen') return first.startsWith('[') ? undefined : withFirst(await this.#socket(first))
    if (name === 'server' || name === 'resolver')
      return withFirst(await this.#backend(first, name === 'server' ? 80 : 53))
    const [, scheme, authority = '', path = ''] = /^(https?|grpcs?):\/\/([^/$]+)(.*)$/.exec(first) ?? []
    if (!name.endsWith('_pass') || !scheme || this.#upstreams.has(authority)) return statement
    return withFirst(`"${scheme}://${await this.#backend(authority, scheme === 'https' ? 443 : 80)}${path}"`)
  }

  async #socket(listen: string): Promise<string> {
    const port = Number(listen.split(':').at(-1))
    while (!this.ports.has(port)) {
      const free = await freePort(this.address)
      if (![...this.ports.values()].includes(free)) this.ports.set(port, free)
    }
    return `${this.address}:${this.ports.get(port) ?? 0}`
  }

  async #backend(authority: string, defaultPort: number): Promise<string> {
    const [, host = '', port = defaultPort] = /^(.*?)(?::(\d+))?$/.exec(authority) ?? []
    const located = await this.#locate(host, Number(port))
    if (!isLoopback(located.replace(/:\d+$/, ''))) throw new Error(`The backend ${authority} is not on loopback`)
    return located
  }
}

/** Runs a container's configuration with real nginx. Rejects, with nginx's own words, if it does not load. */
export async function startNginx(options: NginxOptions): Promise<Nginx> {
  const { files, config, address = `127.97.${randomInt(256)}.${randomInt(1, 255)}` } = options
  if (!isLoopback(address)) throw new Error(`${address} is not a loopback address`)
  const program = await nginxProgram()
  const root = await mkdtemp(join(tmpdir(), 'gatehouse-nginx-'))
  const [log, pidFile] = [join(root, 'nginx.log'), join(root, 'nginx.pid')]
  const relocation = new Relocation(root, address, options)
  let child: ReturnType<typeof startChild> | undefined
  const stop = async () => {
    await child?.stop()
    await rm(root, { recursive: true, force: true })
  }

  try {
    await mkdir(join(root, 'tmp'))
    for (const [path, content] of files) {
      await mkdir(dirname(join(root, path)), { recursive: true })
      const text = path === config || path.endsWith('.conf') ? await relocation.of(content) : content
      await writeFile(join(root, path), path === config ? text.replace(/^\s*(pid|daemon)\s[^;]*;/gm, '') : text)
    }
    // Started by root, its workers would become a user who may not enter the directory.
    const globals = `daemon off; pid ${quote(pidFile)}; ${process.getuid?.() === 0 ? 'user root;' : ''}`
    const args = ['-p', root, '-e', 'stderr', '-c', join(root, config), '-g', globals]
    child = startChild(program, args, log, { stopWith: 'TERM' })
    // It writes this file once it listens.
    const pid = await until('nginx to start', () => {
      child?.assertRunning()
      return Number(readFileSync(pidFile, 'utf8'))
    })
    const drain = async () => {
      if (existsSync(pidFile)) process.kill(pid, 'SIGQUIT')
      await until('nginx to finish its connections', () => !existsSync(pidFile)).finally(stop)
    }
    return { address, ports: relocation.ports, log: () => readFileSync(log, 'utf8'), drain, stop }
  } catch (error) {
    await stop()
    throw error
  }
}
