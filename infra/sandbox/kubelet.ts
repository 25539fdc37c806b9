import { messageOf, type Kind } from '../../lib/contract/index.ts'
import { DAEMON_SET, DEPLOYMENT } from '../../lib/kube/kinds.ts'
import type { Deployment, Workload } from '../../lib/kube/objects.ts'
import { digest } from '../../lib/support/hash.ts'
import { ReportingStandIn } from './gateway/stand-in.ts'
import type { Kubectl } from './kubectl.ts'
import type { Pod, Runner } from './runner.ts'
import { mountedFiles } from './volumes.ts'

export type { Pod, Runner }

interface Running {
  template: string
  stop?: () => Promise<void>
}

/**
 * Stands in for the workload controllers and the kubelet that the sandbox lacks. It starts each pod template once, with
 * the runner for its image if there is one, and marks the workload available.
 */
export class Kubelet {
  /** Why a workload's newest pod does not start, by `namespace/name`. */
  readonly crashes = new Map<string, string>()
  readonly #standIn: Runner
  readonly #running = new Map<string, Running>()

  constructor(
    private readonly kubectl: Kubectl,
    readonly runners: Runner[] = [],
  ) {
    this.#standIn = new ReportingStandIn(kubectl)
  }

  get #runners(): Runner[] {
    return [...this.runners, this.#standIn]
  }

  /** Brings every workload up to date, and returns whether that wrote anything. */
  async sync(): Promise<boolean> {
    const gone = new Set(this.#running.keys())
    let wrote = false
    for (const kind of [DEPLOYMENT, DAEMON_SET]) {
      for (const workload of await this.kubectl.list<Workload>(kind)) {
        gone.delete(workload.metadata.uid)
        wrote = (await this.#roll(kind, workload)) || wrote
      }
    }
    for (const uid of gone) await this.#stop(uid)
    for (const runner of this.#runners) wrote = !!(await runner.catchUp?.()) || wrote
    return wrote
  }

  async close(): Promise<void> {
    for (const uid of this.#running.keys()) await this.#stop(uid)
  }

  async #roll(kind: Kind, workload: Workload): Promise<boolean> {
    const { uid, namespace = '', name, generation } = workload.metadata
    const where = `${namespace}/${name}`
    const template = digest(workload.spec?.template)
    const rolling = this.#running.get(uid)?.template !== template
    if (rolling && !(await this.#replace(workload, template, where))) return false
    if (!rolling && workload.status?.observedGeneration === generation) return false

    const replicas = (workload as Deployment).spec?.replicas ?? 1
    for (const runner of rolling ? [] : this.runners) runner.scale?.(workload, replicas)
    const counts =
      kind === DEPLOYMENT
        ? { replicas, updatedReplicas: replicas, readyReplicas: replicas, availableReplicas: replicas }
        : {
            desiredNumberScheduled: 1,
            currentNumberScheduled: 1,
            updatedNumberScheduled: 1,
            numberReady: 1,
            numberAvailable: 1,
          }
    await this.kubectl.patch(kind, where, { status: { ...counts, observedGeneration: generation } }, 'status')
    return true
  }

  async #replace(workload: Workload, template: string, where: string): Promise<boolean> {
    const { uid, namespace = '' } = workload.metadata
    const spec = workload.spec?.template.spec ?? { containers: [] }
    const pod: Pod = { workload, spec, files: (container) => mountedFiles(this.kubectl, namespace, spec, container) }
    const runner = this.#runners.find((candidate) => candidate.runs(pod))
    try {
      if (runner?.exclusive) await this.#stop(uid)
      const stop = await runner?.start(pod)
      await this.#stop(uid)
      this.#running.set(uid, { template, stop })
      this.crashes.delete(where)
      return true
    } catch (error) {
      this.crashes.set(where, messageOf(error))
      return false
    }
  }

  async #stop(uid: string): Promise<void> {
    const running = this.#running.get(uid)
    this.#running.delete(uid)
    await running?.stop?.()
  }
}
