import type { AddressInfo, Server } from 'node:net'
import pLimit from 'p-limit'
import { messageOf } from '../../../lib/contract/index.ts'
import { ENDPOINT_SLICE, kindOf, POD, SERVICE } from '../../../lib/kube/kinds.ts'
import type { Service } from '../../../lib/kube/objects.ts'
import type { ControlPlane } from '../control-plane.ts'
import { closeServer } from '../gateway/echo.ts'
import { say } from '../tools.ts'
import type { AddressBlock } from './addresses.ts'
import { Informer } from './informer.ts'
import { LoadBalancer } from './load-balancer.ts'
import { PodLogs } from './logs.ts'
import { PodWorker, type Host, type Pod } from './pod-worker.ts'
import { ServiceProxy, type EndpointSlice } from './service-proxy.ts'

/** The controllers of kube-controller-manager that make a node's pods, what they mount, and their endpoints. */
export const WORKLOAD_CONTROLLERS = ['deployment', 'replicaset', 'daemonset', 'endpointslice', 'root-ca-cert-publisher']

const NODE = kindOf('v1', 'Node', 'nodes', 'cluster')
const NAME = 'simulated'
const ADDRESS = '127.0.0.1'

/**
 * A node on loopback, with the scheduler, kube-proxy and load balancer that it needs. No container runs: a Gateway's
 * pod is real nginx, and the other images have stand-ins. Pods' logs are kept in the plane's directory, under `pods`.
 */
export class SimulatedNode {
  readonly #stopping = new AbortController()
  readonly #host: Host
  /** By the pod's UID. */
  readonly #workers = new Map<string, PodWorker>()
  readonly #loops: Promise<void>[] = []
  readonly #oneAtATime = pLimit(1)
  #kubeletApi?: Server

  constructor(
    private readonly plane: ControlPlane,
    private readonly addresses: AddressBlock,
  ) {
    const logs = new PodLogs(plane.path('pods'))
    this.#host = { name: NAME, plane, logs, proxy: new ServiceProxy(), stopping: this.#stopping.signal }
  }

  async start(): Promise<void> {
    this.#kubeletApi = await this.#host.logs.serve(ADDRESS, this.plane.tls)
    await this.#register((this.#kubeletApi.address() as AddressInfo).port)
    this.#loops.push(this.#runPods(), this.#runServices())
  }

  async stop(): Promise<void> {
    this.#stopping.abort()
    await Promise.all(this.#loops)
    await this.#oneAtATime(() => this.#host.proxy.close())
    for (const worker of this.#workers.values()) worker.terminate()
    await Promise.all([...this.#workers.values()].map(({ done }) => done))
    if (this.#kubeletApi) closeServer(this.#kubeletApi)
  }

  async #register(kubeletPort: number): Promise<void> {
    const { kubectl } = this.plane
    const status = {
      addresses: [{ type: 'InternalIP', address: ADDRESS }],
      daemonEndpoints: { kubeletEndpoint: { Port: kubeletPort } },
      conditions: [{ type: 'Ready', status: 'True' }],
    }
    await kubectl.apply(`{ apiVersion: v1, kind: Node, metadata: { name: ${NAME} } }`)
    await kubectl.patch(NODE, NAME, { status }, 'status')
    // A new Node is tainted as not ready, and the controller that would lift that does not run.
    await kubectl.patch(NODE, NAME, { spec: { taints: null } })
  }

  #runPods(): Promise<void> {
    const pods = new Informer<Pod>(this.plane.kubectl, POD)
    return pods.run(() => {
      for (const [uid, pod] of pods.objects)
        if (!this.#workers.has(uid)) this.#workers.set(uid, new PodWorker(this.#host, pod, this.addresses.nextPod()))
      for (const [uid, worker] of this.#workers) {
        const pod = pods.objects.get(uid)
        if (!pod || pod.metadata.deletionTimestamp) worker.terminate()
      }
    }, this.#stopping.signal)
  }

  async #runServices(): Promise<void> {
    const { kubectl } = this.plane
    const { signal } = this.#stopping
    const services = new Informer<Service>(kubectl, SERVICE)
    const slices = new Informer<EndpointSlice>(kubectl, ENDPOINT_SLICE)
    const balancer = new LoadBalancer(kubectl, this.addresses)
    const sync = async () => {
      await this.#host.proxy.sync([...services.objects.values()], [...slices.objects.values()])
      await balancer.sync([...services.objects.values()])
    }
    // A sync that is waiting will see this change too.
    const onChange = () => {
      if (this.#oneAtATime.pendingCount > 0) return
      this.#oneAtATime(sync).catch((error: unknown) => say(`The node cannot serve a Service: ${messageOf(error)}`))
    }
    await Promise.all([services.run(onChange, signal), slices.run(onChange, signal)])
  }
}
