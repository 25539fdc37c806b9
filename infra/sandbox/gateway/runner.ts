import { once } from 'node:events'
import { connect, createServer, type AddressInfo, type Server, type Socket } from 'node:net'
import { Failure, messageOf, placeOf } from '../../../lib/contract/index.ts'
import { SERVICE } from '../../../lib/kube/kinds.ts'
import type { Service } from '../../../lib/kube/objects.ts'
import { SECOND } from '../../../lib/support/time.ts'
import type { Pod, Runner } from '../kubelet.ts'
import { PodObject } from '../pod-object.ts'
import { backendAt, EchoBackends } from './echo.ts'
import { isGatewayPod, startGatewayPod, type GatewayPod, type Plane } from './pod.ts'
import { ReloadingPod } from './reloading-pod.ts'
import { standingOf, type PodAt } from './reports.ts'

const BALANCER = '127.0.0.1'

function unlessUnreachable(error: unknown): void {
  if (!(error instanceof Failure)) throw error
}

interface Known {
  gateway: string
  object: PodObject
  at: PodAt
  state: 'starting' | 'crashed' | 'running'
  /** What it was last seen to report. */
  text?: string
}

/**
 * Runs Gateways' pods with real nginx, and stands in for what surrounds them: the applications behind, and in front a
 * load balancer that sends each new connection to the newest pod.
 */
export class GatewayRunner implements Runner {
  readonly backends: EchoBackends
  /** Whether LoadBalancer Services get an address. */
  assignsAddresses = true
  /** How long `catchUp` waits for a pod to report. */
  patience = 30 * SECOND
  /** The programs of the image that new pods run. By default they are this machine's. */
  programs?: string
  /** By the Gateway's `namespace/name`. */
  readonly #newest = new Map<string, GatewayPod>()
  /** By the pod's name. */
  readonly #known = new Map<string, Known>()
  readonly #pods = new Set<GatewayPod>()
  readonly #doors = new Map<string, Server>()

  constructor(private readonly plane: Plane) {
    this.backends = new EchoBackends(plane.kubectl)
  }

  runs({ spec }: Pod): boolean {
    return isGatewayPod(spec)
  }

  async start({ workload, spec }: Pod): Promise<() => Promise<void>> {
    const { namespace = '', ownerReferences: [owner] = [] } = workload.metadata
    if (!owner) throw new Error("This is not a Gateway's pod")
    const gateway = placeOf({ namespace, name: owner.name })
    const object = new PodObject(this.plane.kubectl, workload)
    const at = { namespace, name: object.name, spec }
    this.#known.set(object.name, { ...this.#known.get(object.name), gateway, object, at, state: 'starting' })
    await object.create()
    // A real pod would be waiting for the next version. To start it again would only repeat its report.
    const { text, isRefused } = await standingOf(this.plane.kubectl, at)
    if (isRefused) throw new Error(text)
    // While the API server is down, the backends that there are have to do.
    const beforeLoad = (config: string) => this.backends.serve(config).catch(unlessUnreachable)
    const options = { ...at, plane: this.plane, programs: this.programs, locate: backendAt, beforeLoad }
    const nginx = await startGatewayPod(options).catch(async (error: unknown) => {
      await object.setCrashed(messageOf(error))
      throw error
    })
    this.#known.set(object.name, { gateway, object, at, state: 'running' })
    this.#pods.add(nginx)
    await object.setReady()
    this.#newest.set(gateway, nginx)
    await this.#openDoors()
    if (this.assignsAddresses) await this.#assignAddress(namespace, owner.uid)

    return async () => {
      if (this.#newest.get(gateway) === nginx) this.#newest.delete(gateway)
      this.#known.delete(object.name)
      await object.delete()
      // Like a kubelet, this does not hold up the rollout while the old pod finishes its connections.
      const forget = () => this.#pods.delete(nginx)
      nginx.drain().then(forget, forget)
    }
  }

  async catchUp(): Promise<boolean> {
    const starting = [...this.#known.values()].filter(({ state }) => state === 'starting')
    // A pod whose successor does not start may be cut off from new versions.
    for (const [gateway, pod] of this.#newest)
      if (pod instanceof ReloadingPod && !starting.some((it) => it.gateway === gateway))
        await pod.caughtUp(this.patience)
    await this.#openDoors()
    let wrote = false
    for (const [name, known] of this.#known) {
      // The kubelet tries a pod again at every sync for as long as it is wanted.
      if (known.state === 'crashed') {
        this.#known.delete(name)
        await known.object.delete()
      } else if (known.state === 'starting') known.state = 'crashed'
      const { text } = await standingOf(this.plane.kubectl, known.at)
      wrote ||= text !== known.text
      known.text = text
    }
    return wrote
  }

  /** The pod that gets a Gateway's new connections. */
  pod(gateway: string): GatewayPod | undefined {
    return this.#newest.get(gateway)
  }

  /** Where a port of a Gateway is reached, from one pod to the next. */
  door(gateway: string, port: number): { host: string; port: number } | undefined {
    const door = this.#doors.get(`${gateway}:${port}`)
    const served = door && this.#newest.get(gateway)?.ports.has(port)
    return served ? { host: BALANCER, port: (door.address() as AddressInfo).port } : undefined
  }

  async close(): Promise<void> {
    await Promise.all([...this.#pods].map((nginx) => nginx.stop()))
    for (const { object } of this.#known.values()) await object.delete()
    for (const door of this.#doors.values()) door.close()
    this.backends.close()
  }

  async #openDoors(): Promise<void> {
    for (const [gateway, { ports }] of this.#newest) for (const port of ports.keys()) await this.#open(gateway, port)
  }

  async #open(gateway: string, port: number): Promise<void> {
    if (this.#doors.has(`${gateway}:${port}`)) return
    const door = createServer({ allowHalfOpen: true }, (client) => {
      this.#forward(client, this.#newest.get(gateway), port)
    })
    this.#doors.set(`${gateway}:${port}`, door)
    await once(door.listen(0, BALANCER), 'listening')
  }

  #forward(client: Socket, nginx: GatewayPod | undefined, port: number): void {
    const target = nginx?.ports.get(port)
    if (!nginx || !target) return void client.destroy()
    const pod = connect(target, nginx.address)
    pod.on('error', () => client.destroy())
    client.on('error', () => pod.destroy())
    client.pipe(pod).pipe(client)
  }

  async #assignAddress(namespace: string | undefined, gatewayUid: string): Promise<void> {
    for (const { metadata, spec, status } of await this.plane.kubectl.list<Service>(SERVICE, namespace)) {
      const waiting = spec?.type === 'LoadBalancer' && !status?.loadBalancer?.ingress
      if (!waiting || metadata.ownerReferences?.[0]?.uid !== gatewayUid) continue
      await this.plane.kubectl.patch(
        SERVICE,
        placeOf(metadata),
        { status: { loadBalancer: { ingress: [{ ip: BALANCER }] } } },
        'status',
      )
    }
  }
}
