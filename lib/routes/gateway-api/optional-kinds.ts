import { apiVersionOf, asFailure, Failure, type Kind, type ListOptions, type Reader } from '../../contract/index.ts'
import { allow } from '../../kube/access.ts'
import type { Unread } from './spec.ts'

export const mayReportOn = (kind: Kind) => allow(['patch'], kind, { subresource: 'status' })

/** The kinds that a cluster need not have, and that our role need not cover. Such a kind is skipped. */
export class OptionalKinds {
  constructor(
    private readonly kube: Reader,
    /** Whether objects of the kind are in effect. To lose the rights then is a failure, and removes nothing. */
    private readonly isInUse: (kind: Kind) => boolean = () => false,
  ) {}

  /** Why the kind is skipped, if it is. Without the right to write its status, nobody could be told what it does. */
  async whySkipped(kind: Kind): Promise<string | undefined> {
    if (!(await this.kube.serves(kind))) return `the cluster does not serve ${kind.kind} of ${apiVersionOf(kind)}`
    if (await this.kube.may([mayReportOn(kind)])) return undefined
    const why = `Gatehouse may not write the status of ${kind.resource}`
    if (this.isInUse(kind)) throw new Failure('retry', `${why} any more`, { reason: 'Forbidden', status: 403 })
    return why
  }

  /** The objects that can be seen, even of a kind that is skipped. */
  async visible<T extends Unread>(kind: Kind, options?: ListOptions): Promise<T[]> {
    // Without a CRD the list is still made a dependency, so that the first object is noticed.
    try {
      return await this.kube.list<T>(kind, options)
    } catch (error) {
      if (asFailure(error).status !== 403 || this.isInUse(kind)) throw error
      return []
    }
  }

  async list<T extends Unread>(kind: Kind, options?: ListOptions): Promise<T[]> {
    const objects = await this.visible<T>(kind, options)
    return objects.length > 0 && (await this.whySkipped(kind)) ? [] : objects
  }
}
