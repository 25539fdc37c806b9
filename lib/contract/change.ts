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
  /** Who made the change, as the sender says. It only goes into the history. */
  user?: string
}

/** One unit of work: everything under a key is reconciled together, by one worker at a time. */
export interface Key {
  cluster: string
  controller: string
  name: string
}

/** The key name that asks a controller to list its keys and start the ones that the table does not know. */
export const DISCOVER = '*'

/** The part of a controller that the webhook needs. It is plain data, so the webhook function holds no controller. */
export interface Routing {
  /** The controller's name, which is also its section in the configuration. */
  name: string
  /** Every kind whose changes matter. The audit policy, the admission webhook and the watches are made from this. */
  watches: readonly Kind[]
  /**
   * The key that a change to each kind enqueues, where `{namespace}` and `{name}` are the changed object's. A key that
   * has read the object is enqueued anyway, so list only the kinds that can start a key.
   */
  keys: readonly { kind: Kind; key: string }[]
}

export const concerns = (change: Pick<Change, 'group' | 'resource'>, kind: Kind): boolean =>
  change.resource === kind.resource && change.group === kind.group

/** The keys that a routing names for a change. A change that lacks a part of a key's name starts a discovery. */
export function keysFor({ name: controller, keys }: Routing, change: Change): Key[] {
  const { cluster, namespace = '', name = '' } = change
  return keys
    .filter(({ kind }) => concerns(change, kind))
    .map(({ key }) => {
      const incomplete = (key.includes('{namespace}') && !namespace) || (key.includes('{name}') && !name)
      const filled = key.replace(/\{namespace\}|\{name\}/g, (part) => (part === '{name}' ? name : namespace))
      return { cluster, controller, name: incomplete ? DISCOVER : filled }
    })
}

export const keyName = (key: Key): string => `${key.controller}/${key.name}`
export const fullName = (key: Key): string => `${key.cluster}/${keyName(key)}`

/** Our field manager, and the start of our user agent. Triggers tell our own writes by it. */
export const MANAGER = 'gatehouse'

/** The header in which a caller of the admin API gives its name, percent-encoded. Nothing checks it. */
export const USER_HEADER = 'x-gatehouse-user'
