// A settled record says nothing that its resource does not: it is in place, on this spec, for this owner. So a pass
// that has no records in memory compares a digest of what it desires with a digest of what the last pass left, group by
// group, and reads only the groups that differ.
import { idOf, type Key, type ResourceRecord } from '../contract/index.ts'
import { bucketOf, groupOf, GROUPS } from '../state/records.ts'
import type { Summary, Work } from '../state/work.ts'
import { inParallel } from '../support/batches.ts'
import { groupBy, unique } from '../support/collections.ts'
import { digest } from '../support/hash.ts'
import type { Scope } from './context.ts'
import { DESCRIPTION, described, type Want } from './want.ts'

/** Each costs a query of its own. With more, reading everything is quicker. */
const MOST_UNSETTLED = 100

const isNumerous = ({ target }: Scope, type: string): boolean =>
  target.controller.drivers.some((driver) => driver.type === type && driver.numerous && driver.account)

function isSettled(scope: Scope, record: ResourceRecord): boolean {
  const { type, state, readyAt, sharing, failure, recheckAt, formerNeeds } = record
  const quiet = (sharing ?? failure ?? recheckAt ?? formerNeeds) === undefined
  return quiet && state === 'active' && readyAt !== undefined && isNumerous(scope, type)
}

/** A warm worker summarises the same records pass after pass. */
const fingerprints = new WeakMap<ResourceRecord, { group: number; value: number }>()

function fingerprintOf(record: ResourceRecord): { group: number; value: number } {
  let fingerprint = fingerprints.get(record)
  if (!fingerprint) {
    const facts = [idOf(record), record.specHash, ...DESCRIPTION.map((field) => record[field])]
    fingerprint = { group: groupOf(idOf(record)), value: parseInt(digest(facts, 8), 16) }
    fingerprints.set(record, fingerprint)
  }
  return fingerprint
}

/** Four bytes a group. Should two states ever agree in them by chance, the change waits for the resync. */
function digestsOf(records: ResourceRecord[]): Buffer {
  const digests = Buffer.alloc(4 * GROUPS)
  for (const { group, value } of records.map(fingerprintOf))
    digests.writeUInt32BE((digests.readUInt32BE(4 * group) ^ value) >>> 0, 4 * group)
  return digests
}

/** `undefined` for a key whose records are cheaper to read than to summarise. */
export function summarise(scope: Scope, records: ResourceRecord[], stamp: string): Summary | undefined {
  const parts = groupBy(records, (record) => isSettled(scope, record))
  const [settled = [], others = []] = [parts.get(true), parts.get(false)]
  if (settled.length < scope.runtime.policy.summaryFrom || others.length > MOST_UNSETTLED) return undefined
  const unsettled = others.map((record) => bucketOf(idOf(record)))
  return { stamp, digests: digestsOf(settled).toString('base64'), unsettled: unique(unsettled) }
}

/** The record that a resource has if it is settled, as far as that can be known without reading it. */
function presumedFor(want: Want): ResourceRecord {
  const { type, name, removal } = want.resource
  const unknown = { version: 0, outputs: {}, token: '', createdAt: 0, readyAt: 0 }
  return described({ type, name, removal, state: 'active', origin: 'created', specHash: want.hash, ...unknown }, want)
}

/** The settled records that a pass has not read. */
export class Unread {
  readonly #groups = new Set(Array.from({ length: GROUPS }, (_, group) => group))
  readonly #digests: Buffer

  constructor(
    private readonly scope: Scope,
    private readonly key: Key,
    summary: Summary,
    /** Ids of the records that were not settled, which the digests leave out. */
    private readonly apart: Set<string>,
  ) {
    this.#digests = Buffer.from(summary.digests, 'base64')
  }

  get isEmpty(): boolean {
    return this.#groups.size === 0
  }

  /** The unread groups that might hold records of these ids, or of these types. */
  groupsBehind(asked: Iterable<string>): number[] {
    const groups = [...asked].flatMap((idOrType) => {
      const [type = ''] = idOrType.split(':', 1)
      if (!isNumerous(this.scope, type) || this.apart.has(idOrType)) return []
      return type === idOrType ? [...this.#groups] : [groupOf(idOrType)]
    })
    return unique(groups).filter((group) => this.#groups.has(group))
  }

  /** Parts the unread groups into those that are as desired, answered as records, and those that must be read. */
  compare(wants: Iterable<Want>): { presumed: ResourceRecord[]; differing: number[] } {
    const expected = [...wants]
      .filter(({ id, hash, resource }) => hash && isNumerous(this.scope, resource.type) && !this.apart.has(id))
      .map(presumedFor)
    const digests = digestsOf(expected)
    const agrees = (group: number) => digests.readUInt32BE(4 * group) === this.#digests.readUInt32BE(4 * group)
    const vouched = new Set([...this.#groups].filter(agrees))
    return {
      presumed: expected.filter((record) => vouched.has(fingerprintOf(record).group)),
      differing: [...this.#groups].filter((group) => !vouched.has(group)),
    }
  }

  async read(groups: number[]): Promise<ResourceRecord[]> {
    const records = await this.scope.runtime.state.records.loadGroups(this.key, groups)
    for (const group of groups) this.#groups.delete(group)
    return records.filter((record) => isNumerous(this.scope, record.type) && !this.apart.has(idOf(record)))
  }
}

/** What the holder of a key's lease starts from: its memory if that is current, else the summary, else every record. */
export async function recordsFor(
  scope: Scope,
  { key, stamps, summary }: Work,
): Promise<{ records: ResourceRecord[]; unread?: Unread }> {
  const store = scope.runtime.state.records
  const remembered = await store.recall(key, stamps)
  if (remembered) return { records: remembered }
  // Whoever changes records without making a new summary changes the stamps.
  if (!summary || summary.stamp !== stamps?.[0]) return { records: await store.load(key) }
  const buckets = await inParallel(summary.unsettled, (bucket) => store.load(key, bucket))
  const records = buckets.flat().filter((record) => !isSettled(scope, record))
  return { records, unread: new Unread(scope, key, summary, new Set(records.map(idOf))) }
}
