// The ways in which a host's holding can change. Each is a pure edit, which the store makes by a conditional write.
import { fullName, type Holding, type Key, type MoveCause, type Offer, type Terms } from '../contract/index.ts'
import type { HoldingChange } from '../state/holders.ts'
import { unique } from '../support/collections.ts'
import { HOUR } from '../support/time.ts'

const MOST_TAGS = 10

const isSameKey = (a: Key, b: Key): boolean => fullName(a) === fullName(b)

export const offerBy = ({ offers }: Holding, key: Key): Offer | undefined => offers.find((it) => isSameKey(it.key, key))

export const offersIn = ({ offers }: Holding, cluster: string | undefined): Offer[] =>
  offers.filter(({ key }) => key.cluster === cluster)

/** The clusters that want the host and do not hold it, the earliest first. */
export const standbysOf = ({ offers, holder }: Holding): string[] =>
  unique(offers.map(({ key }) => key.cluster)).filter((cluster) => cluster !== holder)

export const wasHeldBy = ({ former }: Holding, key: Key): boolean => former.some((it) => isSameKey(it, key))

export const isOnItsWay = ({ holder, settledAt }: Holding): boolean => !!holder && settledAt === undefined

export const isLockedAgainst = ({ lock }: Holding, writer: string, now: number): boolean =>
  !!lock && lock.by !== writer && lock.until > now

export function offered(holding: Holding, key: Key, terms: Terms, now: number): Holding {
  const earlier = offerBy(holding, key)
  const offer = { ...terms, key, since: earlier?.since ?? now }
  const offers = earlier ? holding.offers.map((it) => (it === earlier ? offer : it)) : [...holding.offers, offer]
  return { ...holding, offers }
}

export const withdrawn = (holding: Holding, key: Key): Holding => ({
  ...holding,
  offers: holding.offers.filter((it) => !isSameKey(it.key, key)),
})

/** No request reaches the key any more. */
export const drained = (holding: Holding, key: Key): Holding => ({
  ...holding,
  former: holding.former.filter((it) => !isSameKey(it, key)),
})

/** The cluster holds it, as the first if nobody did, and may leave records with this owner tag. */
export function claimed(holding: Holding, cluster: string, tag: string, now: number): Holding {
  const isKnown = holding.tags.some((it) => it.cluster === cluster && it.tag === tag)
  const tags = isKnown ? holding.tags : [...holding.tags, { cluster, tag }].slice(-MOST_TAGS)
  if (holding.holder) return { ...holding, tags }
  return { ...holding, tags, holder: cluster, generation: holding.generation + 1, settledAt: now }
}

export function movedTo(holding: Holding, to: string, cause: MoveCause, now: number): Holding {
  const { holder: from, generation, settledAt = now } = holding
  if (from === to) return doubted(holding)
  const earlier = now - settledAt < HOUR ? holding.former : []
  const former = [...earlier, ...offersIn(holding, from).map(({ key }) => key)].filter(({ cluster }) => cluster !== to)
  return {
    ...{ ...holding, holder: to, generation: generation + 1, moved: { from, cause, at: now }, settledAt: undefined },
    former: [...new Map(former.map((key) => [fullName(key), key])).values()],
  }
}

/** Nobody holds it, and no record of the fleet's is left. */
export function vacated({ host, account, generation, offers, replaced }: Holding): Holding {
  return { host, account, generation: generation + 1, offers, former: [], tags: [], replaced }
}

export const settled = (holding: Holding, now: number): Holding => ({
  ...{ ...holding, settledAt: holding.settledAt ?? now },
  ...{ lock: undefined, mayReplace: undefined },
})

/** Something may have been written behind the holder's back, so it has to look again. */
export const doubted = (holding: Holding): Holding => ({
  ...holding,
  generation: holding.generation + 1,
  settledAt: undefined,
})

/** The keys that have something to do after this change. */
export function concernedBy({ before, after }: HoldingChange): Key[] {
  if (before.generation !== after.generation)
    return [...after.offers.map(({ key }) => key), ...before.former, ...after.former]
  return isOnItsWay(before) && !isOnItsWay(after) ? after.former.filter((key) => !offerBy(after, key)) : []
}
