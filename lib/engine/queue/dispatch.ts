import { concerns, fullName, keysFor, refName, type Change, type Key, type Metric } from '../../contract/index.ts'
import { all } from '../../support/batches.ts'
import { memoised } from '../../support/collections.ts'
import { SECOND } from '../../support/time.ts'
import { deletionHash } from '../records/hold.ts'
import type { Dispatcher } from '../runtime.ts'
import { markDirty, type DirtyKey } from './mark.ts'

const CHANGES: Metric = { name: 'gatehouse_changes_total', help: 'Announced changes to watched kinds', type: 'counter' }
const SKIPPED: Metric = {
  name: 'gatehouse_skipped_events_total',
  help: 'Items of a delivery that could not be understood',
  type: 'counter',
}

/** How stale a cluster's "last event" may be. Writing it for every delivery would cost more than the work does. */
export const LAST_EVENT_PRECISION = 10 * SECOND

function watchedKind(dispatcher: Dispatcher, change: Change): string | undefined {
  const routing = dispatcher.routings(change.cluster).find(({ watches }) => watches.some((it) => concerns(change, it)))
  return routing?.watches.find((kind) => concerns(change, kind))?.kind
}

/**
 * Marks dirty the keys that the changes concern: those that a routing names, and those that have read the object.
 * `except` is the key that made the changes.
 */
export async function dispatch(dispatcher: Dispatcher, announced: Change[], except?: Key): Promise<void> {
  function add(keys: Map<string, DirtyKey>, key: Key, change: Change): void {
    if (except && fullName(key) === fullName(except)) return
    const dirty = memoised(keys, fullName(key), (): DirtyKey => ({ key, cause: '' }))
    dirty.cause = change.cause ?? 'a change'
    dirty.about = [change.resource, change.namespace, change.name].filter(Boolean).join('/')
    dirty.changes = (dirty.changes ?? 0) + 1
    dirty.early ||= change.early
    const { deleted, user, namespace, name, cause } = change
    const kind = (deleted ?? user) && watchedKind(dispatcher, change)
    if (kind && deleted) (dirty.deletions ??= new Set()).add(deletionHash({ ...change, kind }))
    if (kind && user)
      (dirty.authors ??= []).push(name ? { user, object: refName({ kind, namespace, name }), cause } : { user })
  }

  const changes = announced.filter((change) => watchedKind(dispatcher, change))
  const routed = new Map<string, DirtyKey>()
  for (const change of changes)
    for (const routing of dispatcher.routings(change.cluster))
      for (const key of keysFor(routing, change)) add(routed, key, change)
  // These need no look-up, so their passes can start while the dependants are being found.
  await markDirty(dispatcher, [...routed.values()])

  const dependants = new Map<string, DirtyKey>()
  for (const { key, changes: outdated } of await dispatcher.state.dependencies.dependants(changes))
    if (!routed.has(fullName(key))) for (const change of outdated) add(dependants, key, change)
  await markDirty(dispatcher, [...dependants.values()])
}

/** Takes what the triggers have read. When `receive` resolves, the work is stored. */
export class Receiver {
  readonly #notedAt = new Map<string, number>()
  /** By cluster: the dispatch that was started or queued last, and the changes that it still takes in. */
  readonly #latest = new Map<string, { stored: Promise<void>; gathering?: Change[][] }>()

  constructor(private readonly dispatcher: Dispatcher) {}

  async receive(cluster: string, trigger: string, { changes, skipped }: { changes: Change[]; skipped: number }) {
    const { meter, log } = this.dispatcher
    if (skipped > 0) {
      meter.record({ metric: SKIPPED, value: skipped, labels: { cluster, trigger } })
      log.warn({ cluster, trigger, skipped }, 'skipped items that could not be understood')
    }
    const watched = changes.filter((change) => watchedKind(this.dispatcher, change))
    const accepted = watched.length
    await all([accepted > 0 && this.#store(cluster, watched), this.#noteEvent(cluster)])
    if (accepted > 0) meter.record({ metric: CHANGES, value: accepted, labels: { cluster } })
    return { accepted, skipped }
  }

  /** Deliveries that arrive while one is being stored are merged, so a flood costs the table no more than a trickle. */
  #store(cluster: string, changes: Change[]): Promise<void> {
    const earlier = this.#latest.get(cluster)
    if (earlier?.gathering) {
      earlier.gathering.push(changes)
      return earlier.stored
    }
    const gathering = [changes]
    const stored = Promise.allSettled([earlier?.stored]).then(() => {
      this.#latest.set(cluster, { stored })
      return dispatch(this.dispatcher, gathering.flat())
    })
    this.#latest.set(cluster, { stored, gathering })
    return stored
  }

  async #noteEvent(cluster: string): Promise<void> {
    const now = this.dispatcher.clock.now()
    if (now - (this.#notedAt.get(cluster) ?? 0) < LAST_EVENT_PRECISION) return
    this.#notedAt.set(cluster, now)
    await this.dispatcher.state.clusters.update(cluster, { lastEventAt: now })
  }
}
