import { execFile } from 'node:child_process'
import { setTimeout as pause } from 'node:timers/promises'
import { promisify } from 'node:util'
import { request } from 'undici'
import type { ReloadingPod } from '../../infra/sandbox/gateway/reloading-pod.ts'
import { GatewayRunner } from '../../infra/sandbox/gateway/runner.ts'
import type { Door } from '../../infra/sandbox/gateway/traffic.ts'
import type { Applied } from '../../infra/sandbox/kubectl.ts'
import { Kubelet } from '../../infra/sandbox/kubelet.ts'
import type { Nginx } from '../../infra/sandbox/nginx.ts'
import { until } from '../../infra/sandbox/processes.ts'
import type { Gateway } from '../../lib/routes/gateway-api/gateway-schema.ts'
import { GATEWAY } from '../../lib/routes/gateway-api/kinds.ts'
import { inParallel } from '../../lib/support/batches.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { Rig } from '../rig.ts'

export const run = promisify(execFile)

export const doorOf = ({ address, ports }: Nginx): Door => ({ host: address, port: ports.get(80) ?? 0 })

/** The milliseconds from the start of `change` until a new connection gets 200 for the path. */
export async function timeToAnswer({ host, port }: Door, path: string, change: () => Promise<unknown>) {
  const startedAt = performance.now()
  await change()
  while (performance.now() - startedAt < 5 * MINUTE) {
    const { statusCode, body } = await request(`http://${host}:${port}${path}`, { reset: true })
    await body.dump()
    if (statusCode === 200) return performance.now() - startedAt
    await pause(10)
  }
  throw new Error(`${path} was never served`)
}

/** `gatehouse serve` with Gateways. The pod of the Gateway `edge` runs its own scripts and real nginx. */
export class GatewayRig {
  readonly #runner: GatewayRunner
  readonly #kubelet: Kubelet

  private constructor(
    private readonly rig: Rig,
    withNginx: boolean,
  ) {
    this.#runner = new GatewayRunner(rig.plane)
    this.#kubelet = new Kubelet(rig.plane.kubectl, withNginx ? [this.#runner] : [])
  }

  static with<T>(use: (rig: GatewayRig) => Promise<T>, { withNginx = true } = {}): Promise<T> {
    async function inside(rig: Rig): Promise<T> {
      const gateways = new GatewayRig(rig, withNginx)
      return use(gateways).finally(() => gateways.#runner.close())
    }
    return Rig.with('gatehouse', inside, { sections: { nginxGateway: {} } })
  }

  get pod(): ReloadingPod {
    return this.#runner.pod('default/edge') as ReloadingPod
  }

  apply(manifest: Applied): Promise<unknown> {
    return this.rig.plane.kubectl.apply(manifest)
  }

  /** Creates these, and waits until every Gateway is programmed and Gatehouse is idle. */
  async create(manifests: Applied[]): Promise<void> {
    const { kubectl } = this.rig.plane
    await inParallel(manifests, (manifest) => kubectl.create(manifest))
    const isProgrammed = ({ status }: Gateway) =>
      // Without nginx, nothing gives the Service an address.
      status?.conditions?.some(({ reason }) => reason === 'Programmed' || reason === 'AddressNotAssigned')
    const isDone = async () => (await kubectl.list<Gateway>(GATEWAY)).every(isProgrammed)
    await this.rest()
    await until('the Gateways', async () => !(await this.#kubelet.sync()) && isDone(), 10 * MINUTE)
    await this.rest(3000)
  }

  /** Waits until Gatehouse has asked the API server nothing for a while, and returns its requests so far. */
  async rest(quiet = 700): Promise<number> {
    for (let before = -1; ;) {
      const requests = await this.#requests()
      if (requests === before) return requests
      before = requests
      await pause(quiet)
    }
  }

  /** Lets stand-ins for pods report. */
  async sync(): Promise<void> {
    await this.#kubelet.sync()
  }

  /** The API server counts the requests of service accounts apart from an administrator's. */
  async #requests(): Promise<number> {
    const { plane } = this.rig
    const args = ['--kubeconfig', plane.path('admin.kubeconfig'), 'get', '--raw', '/metrics']
    const { stdout } = await run(plane.tools.kubectl ?? 'kubectl', args, { maxBuffer: Infinity })
    return Number(/dispatched_requests_total\{flow_schema="service-accounts".*\} (\S+)/.exec(stdout)?.[1])
  }
}
