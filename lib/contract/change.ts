import type { Kind } from './kube.ts'

/** A hint that something may have changed. Without a name it stands for any object of the kind in the namespace. */
export interface Change {
  cluster: string
  group: string
  resource: string
  namespace?: string
  name?: string
  deleted?: boolean
  /** Announced before it was committed, so a read may not show it yet. */
  early?: boolean
  /** The audit ID, or whatever else lets an operator trace the hint to its source. */
  cause?: string
}

/** One unit of work: everything under a key is reconciled together, by one worker at a time. */
export interface Key {
  cluster: string
  controller: string
  name: string
}

/** The key name that asks a controller to list its keys and start the ones that the table does not know. */
export const DISCOVER = '*'

/** The part of a controller that the webhook needs. It does no I/O and imports nothing heavy. */
export interface Routing {
  /** The controller's name, which is also its section in the configuration. */
  name: string
  /** Every kind whose changes matter. The audit policy, the admission webhook and the watches are made from this. */
  watches: Kind[]
  /**
   * Key names to wake for a change to a watched kind. Keys that read the object are woken anyway, so this only has to
   * name those that may have no work yet.
   */
  route(change: Change): string[]
  /** Kinds for which `route` names every key that could have read the object, so that nothing need be looked up. */
  fullyRoutes?: Kind[]
}

export const concerns = (change: Pick<Change, 'group' | 'resource'>, kind: Kind): boolean =>
  change.resource === kind.resource && change.group === kind.group

export const keyName = (key: Key): string => `${key.controller}/${key.name}`
export const fullName = (key: Key): string => `${key.cluster}/${keyName(key)}`

/** Our field manager, and the start of our user agent. Triggers tell our own writes by it. */
export const MANAGER = 'gatehouse'
