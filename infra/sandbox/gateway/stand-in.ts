import { CONFIG_MAP } from '../../../lib/kube/kinds.ts'
import type { Kubectl } from '../kubectl.ts'
import { PodObject } from '../pod-object.ts'
import type { Pod, Runner } from '../runner.ts'
import { reportsOf, standingOf, type PodAt } from './reports.ts'

/** Where no nginx runs, stands in for Gateways' pods that reload: each reports whatever version is asked of it. */
export class ReportingStandIn implements Runner {
  readonly #pods = new Set<PodAt>()

  constructor(private readonly kubectl: Kubectl) {}

  runs({ spec }: Pod): boolean {
    return !!reportsOf(spec)
  }

  async start({ workload, spec }: Pod): Promise<() => Promise<void>> {
    const object = new PodObject(this.kubectl, workload)
    await object.create()
    await object.setReady()
    const pod = { namespace: object.namespace, name: object.name, spec }
    this.#pods.add(pod)
    return () => {
      this.#pods.delete(pod)
      return object.delete()
    }
  }

  async catchUp(): Promise<boolean> {
    let wrote = false
    for (const pod of this.#pods) {
      const { where, wanted = '', isBehind } = await standingOf(this.kubectl, pod)
      if (isBehind) await this.kubectl.patch(CONFIG_MAP, where, { data: { [pod.name]: `serving ${wanted}` } })
      wrote ||= isBehind
    }
    return wrote
  }
}
