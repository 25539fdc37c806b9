import { once } from 'node:events'
import { existsSync, readFileSync } from 'node:fs'
import { readFile, writeFile } from 'node:fs/promises'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { messageOf } from '../../../lib/contract/index.ts'
import { PID_FILE } from '../../../lib/controllers/nginx-gateway/nginx/config.ts'
import { FOLLOWER_CONTAINER } from '../../../lib/controllers/nginx-gateway/reload/containers.ts'
import { SECOND } from '../../../lib/support/time.ts'
import { nginxProgram } from '../nginx-program.ts'
import { AS_THIS_USER, loopbackAddress, type Nginx } from '../nginx.ts'
import { until } from '../processes.ts'
import { Relocation, type Surroundings } from '../relocation.ts'
import { ShellPod, type ShellPodOptions } from '../shell-pod.ts'
import { findProgram } from '../tools.ts'
import { standingOf } from './reports.ts'

export interface GatewayPodOptions extends ShellPodOptions, Surroundings {
  /** The loopback address to listen on. By default it gets one of its own. */
  address?: string
  /** Called with each version of nginx.conf, before nginx loads it. */
  beforeLoad?: (config: string) => Promise<void>
}

const NGINX = 'nginx'

/** The loader tests every version before nginx loads it, so that is when the file is handed over to be relocated. */
const wrapper = (program: string, root: string, socket: string): string => `#!/bin/sh
if [ "$1" = -t ]; then
  for config; do :; done
  "${findProgram('curl') ?? 'curl'}" -qs --fail-with-body --noproxy '*' --unix-socket "${socket}" --data-raw "$config" http://localhost/ || exit
fi
exec "${program}" -p "${root}" "$@"
`

/** A Gateway's pod that reloads in place: its own two scripts, unchanged, with its own token and real nginx. */
export class ReloadingPod implements Nginx {
  readonly address: string
  readonly ports: Map<number, number>
  readonly #relocation: Relocation
  readonly #relocator = createServer((request, response) => {
    text(request)
      .then((file) => this.#relocate(file))
      .then(
        () => response.end(),
        (error: unknown) => response.writeHead(500).end(messageOf(error)),
      )
  })

  private constructor(
    readonly containers: ShellPod,
    readonly options: GatewayPodOptions,
  ) {
    this.address = loopbackAddress(options.address)
    this.#relocation = new Relocation(containers.path(NGINX, '/'), this.address, options)
    this.ports = this.#relocation.ports
  }

  /** Does all that a kubelet needs the API server for, and starts nothing. */
  static async mount(options: GatewayPodOptions): Promise<ReloadingPod> {
    const { program } = await nginxProgram()
    const containers = await ShellPod.mount(options)
    const pod = new ReloadingPod(containers, options)
    const socket = join(containers.directory, 'relocator.sock')
    await once(pod.#relocator.listen(socket), 'listening')
    for (const name of ['nginx', 'nginx-debug'])
      await writeFile(join(containers.bin, name), wrapper(program, containers.path(NGINX, '/'), socket), {
        mode: 0o755,
      })
    return pod
  }

  /** Starts these containers, and resolves once nginx serves. Rejects if it takes none of its configurations. */
  async start(names = [NGINX, FOLLOWER_CONTAINER]): Promise<void> {
    const from = names.includes(NGINX) ? this.log().length : 0
    for (const name of names) this.containers.start(name)
    const [first] = await until('nginx to start', () => {
      this.containers.assertRunning()
      return /^(Serving the configuration|nginx refused) .*/m.exec(this.log().slice(from))
    })
    if (first.startsWith('Serving')) return
    await this.caughtUp(5 * SECOND)
    throw new Error(first)
  }

  /** Waits until it has reported on the version that is asked of it, and says whether it did in time. */
  caughtUp(timeout: number): Promise<boolean> {
    const check = async () => !(await standingOf(this.options.plane.kubectl, this.options)).isBehind
    return until('a report', check, timeout).catch(() => false)
  }

  log(): string {
    return this.containers.log(NGINX)
  }

  async drain(): Promise<void> {
    const pidFile = this.containers.path(NGINX, PID_FILE)
    try {
      await this.containers.kill(FOLLOWER_CONTAINER)
      const pid = Number(readFileSync(pidFile, 'utf8'))
      if (pid > 0) process.kill(pid, 'SIGQUIT')
      await until('nginx to finish its connections', () => !pid || !existsSync(pidFile))
    } finally {
      await this.stop()
    }
  }

  async stop(): Promise<void> {
    this.#relocator.close()
    await this.containers.remove()
  }

  async #relocate(file: string): Promise<void> {
    const config = await readFile(file, 'utf8')
    await this.options.beforeLoad?.(config)
    const { modules } = await nginxProgram()
    await writeFile(file, `${modules} ${AS_THIS_USER} ${await this.#relocation.of(config)}`)
  }
}
