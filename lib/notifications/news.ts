// Compares how a cluster stands with what a destination was last told.
import { keyName, type Holding } from '../contract/index.ts'
import type { Host } from '../hosts/host.ts'
import type { Notified } from '../state/notified.ts'
import type { Hold, Work } from '../state/work.ts'
import { compareText } from '../support/collections.ts'
import { DAY } from '../support/time.ts'

export interface Failover {
  host: string
  from: string
  at: number
}

export interface News {
  failing: Host[]
  recovered: string[]
  /** They were failing, and no object names them any more. */
  removed: string[]
  holds: { key: string; objects: number }[]
  /** The hosts that have failed over to this cluster. */
  failovers: Failover[]
  /** Of all the cluster's hosts, and not only of those that have just begun to. */
  nowFailing: number
}

export const isEmpty = ({ failing, recovered, removed, holds, failovers }: News): boolean =>
  failing.length + recovered.length + removed.length + holds.length + failovers.length === 0

/** One that is older than a day is no news for a new destination. */
export function failoversTo(cluster: string, holdings: Holding[], now: number): Failover[] {
  return holdings
    .flatMap(({ host, holder, moved }) =>
      holder === cluster && moved?.cause === 'failover' ? { host, from: moved.from ?? '', at: moved.at } : [],
    )
    .filter(({ at }) => now - at < DAY)
    .sort((a, b) => compareText(a.host, b.host))
}

const idOf = ({ host, at }: Failover): string => `${host} ${at}`

/** A hold that shrinks, as it does while a restore comes back, is still the same hold. */
const isNew = (hold: Hold, earlier: Hold | undefined): boolean =>
  !earlier || (hold.hash !== earlier.hash && hold.objects >= earlier.objects)

/** Returns the news, and what the destination will believe once it has them. */
export function compare(
  told: Notified,
  hosts: Host[],
  items: Work[],
  failovers: Failover[] = [],
): { news: News; next: Notified } {
  const byName = new Map(hosts.map((host) => [host.host, host]))
  const [known, knownFailovers] = [new Set(told.failing), new Set(told.failovers)]
  const failing = hosts.filter(({ health }) => health === 'failing').sort((a, b) => compareText(a.host, b.host))
  const fateOf = (name: string) => {
    const { health = 'leaving', unverified } = byName.get(name) ?? {}
    if (health === 'ready') return unverified ? 'unverified' : 'recovered'
    // A host that is being set up again has not recovered yet, and nothing new has happened if it then fails.
    if (health === 'waiting') return known.has(name) ? 'waiting' : 'unverified'
    return health
  }
  const earlier = [...told.failing, ...told.unverified].sort()
  const those = (fate: ReturnType<typeof fateOf>) => earlier.filter((name) => fateOf(name) === fate)
  const holds = items.flatMap(({ key, held, observing }) => (held && !observing ? [[keyName(key), held] as const] : []))
  return {
    news: {
      failing: failing.filter(({ host }) => !known.has(host)),
      recovered: those('recovered'),
      removed: those('leaving'),
      holds: holds
        .filter(([key, hold]) => isNew(hold, told.holds[key]))
        .map(([key, { objects }]) => ({ key, objects })),
      failovers: failovers.filter((it) => !knownFailovers.has(idOf(it))),
      nowFailing: failing.length,
    },
    next: {
      failing: [...failing.map(({ host }) => host), ...those('waiting')].sort(),
      unverified: those('unverified'),
      holds: Object.fromEntries(holds),
      ...(failovers.length > 0 && { failovers: failovers.map(idOf) }),
      sent: told.sent,
    },
  }
}
