// How a host's holding bears on its record, and on what its driver is asked.
import {
  requeueAfter,
  type Item,
  type Key,
  type Observation,
  type ResourceRecord,
  type Succession,
} from '../../contract/index.ts'
import { isLockedAgainst, isOnItsWay, offerBy } from '../../hosts/holding.ts'
import { SECOND } from '../../support/time.ts'
import type { HolderSet, Named } from './holder-set.ts'

interface Holder {
  holders: HolderSet
  key: Key
  now: number
}

/** Its outputs stay, in case the host is handed back to be deleted. */
export function standingBy(record: ResourceRecord, holder: string): ResourceRecord {
  return { ...record, standbyFor: holder, origin: undefined, failure: undefined }
}

/** Whether the holding has changed since the record was written. Only a pass that has read them all can tell. */
export function isBehind({ holders, key }: Holder, record: ResourceRecord): boolean {
  if (!holders.complete || !holders.handoverOf(record)) return false
  const [holding, holder] = [holders.of(record), holders.heldElsewhere(record)]
  return record.standbyFor !== holder || !offerBy(holding, key) || (!holder && isOnItsWay(holding))
}

/** The observation of a host that the provider need not be asked about. */
export function answerFor({ holders, now }: Holder, item: Item<unknown> & Named): Observation | undefined {
  if (!holders.handoverOf(item) || item.spec === undefined) return undefined
  if (holders.heldElsewhere(item)) return { ownership: 'ours', matches: true, outputs: item.record?.outputs ?? {} }
  const isBusy = isLockedAgainst(holders.of(item), holders.lock.by, now)
  return isBusy ? requeueAfter(SECOND, `Another key is writing the DNS records of ${item.name}`) : undefined
}

/** The keys of one cluster do not take a host from each other. */
export function successionFor({ holders, key }: Holder, named: Named): Succession | undefined {
  if (!holders.handoverOf(named)) return undefined
  const { holder, tags, mayReplace } = holders.of(named)
  const inherited = tags.filter(({ cluster }) => cluster !== key.cluster).map(({ tag }) => tag)
  return holder === key.cluster && (inherited.length > 0 || mayReplace) ? { tags: inherited, mayReplace } : undefined
}
