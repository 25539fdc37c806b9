import { once } from 'node:events'
import { connect, createServer, type AddressInfo, type Server, type Socket } from 'node:net'
import { placeOf } from '../../../lib/contract/index.ts'
import { SERVICE } from '../../../lib/kube/kinds.ts'
import type { Service } from '../../../lib/kube/objects.ts'
import type { Pod, Runner } from '../kubelet.ts'
import { backendAt, EchoBackends } from './echo.ts'
import { isGatewayPod, startGatewayPod, type GatewayPod, type Plane } from './pod.ts'

const BALANCER = '127.0.0.1'

/**
 * Runs Gateways' pods with real nginx, and stands in for what surrounds them: the applications behind, and in front a
 * load balancer that sends each new connection to the newest pod.
 */
export class GatewayRunner implements Runner {
  readonly backends: EchoBackends
  /** Whether LoadBalancer Services get an address. */
  assignsAddresses = true
  /** By the Gateway's `namespace/name`. */
  readonly #newest = new Map<string, GatewayPod>()
  readonly #pods = new Set<GatewayPod>()
  readonly #doors = new Map<string, Server>()

  constructor(private readonly plane: Plane) {
    this.backends = new EchoBackends(plane.kubectl)
  }

  runs({ spec }: Pod): boolean {
    return isGatewayPod(spec)
  }

  async start(pod: Pod): Promise<() => Promise<void>> {
    const { namespace = '', name, ownerReferences: [owner] = [] } = pod.workload.metadata
    if (!owner) throw new Error("This is not a Gateway's pod")
    const gateway = placeOf({ namespace, name: owner.name })
    const nginx = await startGatewayPod({
      ...{ plane: this.plane, namespace, name, spec: pod.spec },
      locate: backendAt,
      beforeLoad: (config) => this.backends.serve(config),
    })
    this.#pods.add(nginx)
    this.#newest.set(gateway, nginx)
    for (const port of nginx.ports.keys()) await this.#open(gateway, port)
    if (this.assignsAddresses) await this.#assignAddress(namespace, owner.uid)

    return () => {
      if (this.#newest.get(gateway) === nginx) this.#newest.delete(gateway)
      // Like a kubelet, this does not hold up the rollout while the old pod finishes its connections.
      const forget = () => this.#pods.delete(nginx)
      nginx.drain().then(forget, forget)
      return Promise.resolve()
    }
  }

  /** Where a port of a Gateway is reached, from one pod to the next. */
  door(gateway: string, port: number): { host: string; port: number } | undefined {
    const door = this.#doors.get(`${gateway}:${port}`)
    const served = door && this.#newest.get(gateway)?.ports.has(port)
    return served ? { host: BALANCER, port: (door.address() as AddressInfo).port } : undefined
  }

  async close(): Promise<void> {
    await Promise.all([...this.#pods].map((nginx) => nginx.stop()))
    for (const door of this.#doors.values()) door.close()
    this.backends.close()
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
