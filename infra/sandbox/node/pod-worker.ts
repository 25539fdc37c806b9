import type { V1Pod } from '@kubernetes/client-node'
import { once } from 'node:events'
import { setTimeout as pause } from 'node:timers/promises'
import { messageOf, placeOf } from '../../../lib/contract/index.ts'
import { pathOf } from '../../../lib/kube/api.ts'
import { POD } from '../../../lib/kube/kinds.ts'
import type { Stored } from '../../../lib/kube/objects.ts'
import type { Plane } from '../gateway/pod.ts'
import { until } from '../processes.ts'
import { onLoopback } from '../relocation.ts'
import { coreDns } from './images/coredns.ts'
import { echoBasic } from './images/echo-basic.ts'
import { gateway } from './images/gateway.ts'
import type { Process } from './images/image.ts'
import type { PodLogs } from './logs.ts'
import type { ServiceProxy } from './service-proxy.ts'

export type Pod = Stored<V1Pod>

export interface Host {
  name: string
  plane: Plane
  logs: PodLogs
  proxy: ServiceProxy
  /** Aborted when the node shuts down. */
  stopping: AbortSignal
}

const IMAGES = [gateway, echoBasic, coreDns]
const BACK_OFF = { first: 100, longest: 3000 }
/** As long as the `preStop` hook of a Gateway's pod waits for traffic to move away. */
const PRE_STOP = 5000

/** Takes one pod through its life, as the scheduler and the kubelet would: binding, start, status and deletion. */
export class PodWorker {
  /** Resolves once nothing of the pod runs any more. */
  readonly done: Promise<void>
  readonly #terminating = new AbortController()

  constructor(
    private readonly host: Host,
    private readonly pod: Pod,
    private readonly ip: string,
  ) {
    this.done = this.#live().catch((error: unknown) => this.#log(`The node gave up: ${messageOf(error)}`))
  }

  terminate(): void {
    this.#terminating.abort()
  }

  async #live(): Promise<void> {
    const { signal } = this.#terminating
    const terminated = once(signal, 'abort')
    if (!this.pod.spec?.nodeName) await this.#bind()
    const process = await this.#startWithBackOff(signal)
    try {
      if (process) await this.#report()
      await terminated
      if (process && !this.host.stopping.aborted) await this.#drain(process)
    } finally {
      await process?.stop()
    }
    if (!this.host.stopping.aborted) await this.#remove()
  }

  async #bind(): Promise<void> {
    const { namespace, name } = this.pod.metadata
    const body = { metadata: { name }, target: { kind: 'Node', name: this.host.name } }
    await this.host.plane.kubectl.api.request({ method: 'POST', path: pathOf(POD, namespace, name, 'binding'), body })
  }

  async #startWithBackOff(signal: AbortSignal): Promise<Process | undefined> {
    for (let wait = BACK_OFF.first; !signal.aborted; wait = Math.min(wait * 2, BACK_OFF.longest)) {
      try {
        return await this.#start()
      } catch (error) {
        this.#log(messageOf(error))
        await this.#report(messageOf(error))
        await pause(wait, undefined, { signal }).catch(() => undefined)
      }
    }
    return undefined
  }

  #start(): Promise<Process> {
    const { metadata, spec = { containers: [] } } = this.pod
    const image = IMAGES.find((candidate) => candidate.runs(spec))
    if (!image) throw new Error('The simulated node has no stand-in for this image')
    const { namespace = '', name } = metadata
    const log = (line: string) => this.#log(line)
    return image.start({ plane: this.host.plane, namespace, name, spec, address: onLoopback(this.ip), log })
  }

  /** The pod is ready, unless there is a reason why it has not started. */
  async #report(problem?: string): Promise<void> {
    const ready = problem === undefined
    const now = new Date().toISOString()
    const state = ready
      ? { running: { startedAt: now } }
      : { waiting: { reason: 'CrashLoopBackOff', message: problem } }
    const containers = this.pod.spec?.containers ?? []
    const status = {
      phase: ready ? 'Running' : 'Pending',
      podIP: this.ip,
      podIPs: [{ ip: this.ip }],
      conditions: Object.entries({ PodScheduled: true, Initialized: true, ContainersReady: ready, Ready: ready }).map(
        ([type, holds]) => ({ type, status: holds ? 'True' : 'False', lastTransitionTime: now }),
      ),
      containerStatuses: containers.map(({ name, image }) => ({ name, image, ready, state, restartCount: 0 })),
    }
    await this.host.plane.kubectl.patch(POD, placeOf(this.pod.metadata), { status }, 'status')
  }

  async #drain(process: Process): Promise<void> {
    const isLeftAlone = () => !this.host.proxy.leadsTo(onLoopback(this.ip))
    await until('traffic to move away', isLeftAlone, PRE_STOP).catch((error: unknown) => this.#log(messageOf(error)))
    await process.drain?.()
  }

  /** A pod on a node stays, with a deletion timestamp, until the node says that it has stopped. */
  #remove(): Promise<void> {
    const { metadata } = this.pod
    const options = { gracePeriodSeconds: 0, preconditions: { uid: metadata.uid } }
    return this.host.plane.kubectl.delete(POD, placeOf(metadata), options)
  }

  #log(line: string): void {
    this.host.logs.write(placeOf(this.pod.metadata), line)
  }
}
