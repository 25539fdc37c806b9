import type { V1Container, V1PodSpec } from '@kubernetes/client-node'
import { messageOf, type Kind } from '../../lib/contract/index.ts'
import { CONFIG_MAP, DAEMON_SET, DEPLOYMENT, SECRET } from '../../lib/kube/kinds.ts'
import type { Deployment, Secret, Workload } from '../../lib/kube/objects.ts'
import { digest } from '../../lib/support/hash.ts'
import type { Kubectl } from './kubectl.ts'

/** One version of a workload's pod. */
export interface Pod {
  workload: Workload
  spec: V1PodSpec
  /** What a container finds in its ConfigMap, Secret and projected volumes, by absolute path. */
  files(container: V1Container): Promise<Map<string, string>>
}

/** Stands in for the containers of some image. */
export interface Runner {
  runs(pod: Pod): boolean
  /** The old pod must stop first, because both would listen on one address. */
  exclusive?: boolean
  /** Returns how to stop it. Rejecting means that the pod crashed: it stays unavailable, and is started again later. */
  start(pod: Pod): Promise<() => Promise<void>>
}

interface Running {
  template: string
  stop?: () => Promise<void>
}

interface Source {
  name?: string
  secretName?: string
  items?: { key: string; path: string }[]
}

/**
 * Stands in for the workload controllers and the kubelet that the sandbox lacks. It starts each pod template once, with
 * the runner for its image if there is one, and marks the workload available.
 */
export class Kubelet {
  /** Why a workload's newest pod does not start, by `namespace/name`. */
  readonly crashes = new Map<string, string>()
  readonly #running = new Map<string, Running>()

  constructor(
    private readonly kubectl: Kubectl,
    private readonly runners: Runner[] = [],
  ) {}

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
    const pod: Pod = { workload, spec, files: (container) => this.#files(namespace, spec, container) }
    const runner = this.runners.find((candidate) => candidate.runs(pod))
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

  async #files(
    namespace: string,
    { volumes = [] }: V1PodSpec,
    { volumeMounts = [] }: V1Container,
  ): Promise<Map<string, string>> {
    const files = new Map<string, string>()
    for (const { name, mountPath, subPath } of volumeMounts) {
      const volume = volumes.find((candidate) => candidate.name === name)
      for (const { configMap, secret } of volume?.projected?.sources ?? (volume ? [volume] : [])) {
        const source = secret ?? configMap
        for (const [path, content] of source
          ? await this.#contents(secret ? SECRET : CONFIG_MAP, namespace, source)
          : []) {
          if (!subPath || subPath === path) files.set(subPath ? mountPath : `${mountPath}/${path}`, content)
        }
      }
    }
    return files
  }

  async #contents(
    kind: Kind,
    namespace: string,
    { name, secretName = name, items }: Source,
  ): Promise<[string, string][]> {
    const object = await this.kubectl.get<Secret>(kind, `${namespace}/${secretName ?? ''}`)
    if (!object) throw new Error(`The ${kind.kind} ${secretName ?? ''} cannot be mounted: it does not exist`)
    const data = object.data ?? {}
    const chosen = items ?? Object.keys(data).map((key) => ({ key, path: key }))
    return chosen.map(({ key, path }) => [
      path,
      Buffer.from(data[key] ?? '', kind === SECRET ? 'base64' : 'utf8').toString(),
    ])
  }
}
