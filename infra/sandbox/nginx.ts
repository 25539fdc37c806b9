import { randomInt } from 'node:crypto'
import { existsSync, readFileSync } from 'node:fs'
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { isLoopback } from '../../lib/support/loopback.ts'
import { quote } from '../../lib/support/nginx.ts'
import { nginxProgram } from './nginx-program.ts'
import { startChild, until } from './processes.ts'
import { Relocation, type Surroundings } from './relocation.ts'

export interface NginxOptions extends Surroundings {
  /** The container's files, by absolute path. */
  files: Map<string, string>
  /** The main configuration among them. */
  config: string
  /** The loopback address to listen on. By default it gets one of its own. */
  address?: string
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

/** Started by root, its workers would become a user who may not enter the directory. */
export const AS_THIS_USER = process.getuid?.() === 0 ? 'user root;' : ''

export function loopbackAddress(address = `127.97.${randomInt(256)}.${randomInt(1, 255)}`): string {
  if (!isLoopback(address)) throw new Error(`${address} is not a loopback address`)
  return address
}

/** Runs a container's configuration with real nginx. Rejects, with nginx's own words, if it does not load. */
export async function startNginx(options: NginxOptions): Promise<Nginx> {
  const { files, config } = options
  const address = loopbackAddress(options.address)
  const { program, modules } = await nginxProgram()
  const root = await mkdtemp(join(tmpdir(), 'gatehouse-nginx-'))
  const [log, pidFile] = [join(root, 'nginx.log'), join(root, 'nginx.pid')]
  const relocation = new Relocation(root, address, options)
  for (const content of files.values()) relocation.note(content)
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
    const globals = `${modules} daemon off; pid ${quote(pidFile)}; ${AS_THIS_USER}`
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
