import { placeOf } from '../../lib/contract/index.ts'
import { POD } from '../../lib/kube/kinds.ts'
import type { Workload } from '../../lib/kube/objects.ts'
import { digest } from '../../lib/support/hash.ts'
import type { Kubectl } from './kubectl.ts'

/** The Pod that a workload's controller would make of its present template, for those who list pods. */
export class PodObject {
  readonly namespace: string
  readonly name: string

  constructor(
    private readonly kubectl: Kubectl,
    private readonly workload: Workload,
    replica = 0,
  ) {
    const { namespace = '', name, uid } = workload.metadata
    this.namespace = namespace
    this.name = `${name}-${digest([uid, workload.spec?.template, replica], 8)}`
  }

  async create(): Promise<void> {
    if (await this.kubectl.get(POD, placeOf(this))) return
    const { metadata: { labels } = {}, spec } = this.workload.spec?.template ?? {}
    const pod = {
      apiVersion: 'v1',
      kind: POD.kind,
      metadata: { namespace: this.namespace, name: this.name, labels },
      spec,
    }
    await this.kubectl.create(pod)
  }

  async setReady(ready = true): Promise<void> {
    await this.#setStatus({ conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }] })
  }

  /** With the end of a container's log, as `FallbackToLogsOnError` gives it. */
  async setCrashed(message: string): Promise<void> {
    const { name, image } = this.workload.spec?.template.spec?.containers[0] ?? {}
    const lastState = { terminated: { exitCode: 1, message } }
    await this.#setStatus({
      containerStatuses: [{ name, image, imageID: '', ready: false, restartCount: 1, lastState }],
    })
  }

  /** No node has it, so it goes at once. */
  delete(): Promise<void> {
    return this.kubectl.delete(POD, placeOf(this))
  }

  async #setStatus(status: object): Promise<void> {
    await this.kubectl.patch(POD, placeOf(this), { status: { phase: 'Running', ...status } }, 'status')
  }
}
