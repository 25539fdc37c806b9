import { MANAGER, type Change } from '../contract/index.ts'
import { isPlainObject } from '../support/hash.ts'

/** What a trigger made of one delivery. */
export interface Parsed {
  changes: Change[]
  /** Items that could not be understood. Those that were understood and do not matter are not counted. */
  skipped: number
}

/** Of one delivery. */
export const LIMITS = {
  bytes: 16 * 2 ** 20,
  /** The API server takes objects 10,000 levels deep, and one of them must not cost the rest of its batch. */
  nesting: 10_240,
  values: 1_000_000,
  items: 100_000,
}

/** A delivery that is not of the trigger's format at all, or is beyond the limits. */
export class BadDelivery extends Error {
  constructor(
    message: string,
    readonly statusCode = 400,
  ) {
    super(message)
  }
}

/** A field of something that may be anything. */
export const field = (value: unknown, name: string): unknown => (isPlainObject(value) ? value[name] : undefined)

/** By user agent, since a person may share our username. The worker has already woken whatever its writes concern. */
export const isOurAgent = (agent: unknown): boolean => typeof agent === 'string' && agent.startsWith(`${MANAGER}/`)

const isName = (value: unknown): value is string | undefined =>
  value === undefined || (typeof value === 'string' && /^[\w.:@-]{0,253}$/.test(value))

type Sent = Partial<Record<'group' | 'resource' | 'namespace' | 'name' | 'subresource' | 'cause' | 'user', unknown>>

/** The one place where a sender's values become a change. `undefined` when they cannot name an object. */
export function changeFrom(
  cluster: string,
  { group, resource, namespace, name, subresource, cause, user }: Sent,
): Change | undefined {
  if (!isName(group) || !isName(resource) || !resource || !isName(namespace) || !isName(name)) return undefined
  // Senders disagree on whether a Namespace is in itself.
  const scoped = namespace && !(resource === 'namespaces' && !group)
  return {
    cluster,
    group: group ?? '',
    resource,
    ...(scoped && { namespace }),
    ...(name && { name }),
    ...(typeof cause === 'string' && { cause: cause.slice(0, 100).toWellFormed() }),
    // A controller that reports on an object has not asked for anything.
    ...(typeof user === 'string' && user && subresource !== 'status' && { user: user.slice(0, 200).toWellFormed() }),
  }
}

/** Reads each item on its own, so that a bad one never loses the rest. `read` returns `undefined` for a bad one. */
export function readEach(items: unknown[], read: (item: unknown) => Change[] | undefined): Parsed {
  if (items.length > LIMITS.items) throw new BadDelivery(`The body has more than ${LIMITS.items} items`, 413)
  const parsed: Parsed = { changes: [], skipped: 0 }
  for (const item of items) {
    const changes = read(item)
    if (changes) parsed.changes.push(...changes)
    else parsed.skipped++
  }
  return parsed
}
