import { placeOf } from '../../../lib/contract/index.ts'
import { SERVICE } from '../../../lib/kube/kinds.ts'
import type { Service } from '../../../lib/kube/objects.ts'
import type { Kubectl } from '../kubectl.ts'
import type { AddressBlock } from './addresses.ts'

/** Stands in for a cloud's controller: each LoadBalancer Service gets a loopback address of its own. */
export class LoadBalancer {
  /** By UID. The informer's copy of a Service shows the address only a moment after it is written. */
  readonly #assigned = new Set<string>()

  constructor(
    private readonly kubectl: Kubectl,
    private readonly addresses: AddressBlock,
  ) {}

  async sync(services: Service[]): Promise<void> {
    for (const { metadata, spec } of services) {
      if (spec?.type !== 'LoadBalancer') this.#assigned.delete(metadata.uid)
      else if (!this.#assigned.has(metadata.uid)) {
        const status = { loadBalancer: { ingress: [{ ip: this.addresses.nextBalancer() }] } }
        await this.kubectl.patch(SERVICE, placeOf(metadata), { status }, 'status')
        this.#assigned.add(metadata.uid)
      }
    }
  }
}
