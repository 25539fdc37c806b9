import { z } from 'zod'
import { idOf, keyName, refName, type KeyedRecord } from '../../contract/index.ts'
import { isResource, type Runtime } from '../../engine/index.ts'
import { positionOf } from '../../state/records.ts'
import { clusterNames } from '../clusters.ts'
import { cursorOf, fitting, pageShape, paging, placeIn } from '../paging.ts'
import { anyCluster, keyShape, objectRef, texts, time, word } from '../shapes.ts'

const READ_AT_ONCE = 1000

const recordState = z.enum(['pending', 'active', 'soft-deleted', 'purging'])

export const recordShape = z.object({
  cluster: z.string(),
  key: keyShape,
  type: z.string(),
  name: z.string(),
  owner: objectRef.nullable().describe('The object that it is made for; null for what serves many'),
  state: recordState,
  ready: z.boolean(),
  hosts: texts.optional(),
  needs: texts.optional().describe('type:name of the resources that come before it'),
  removal: z.enum(['delete', 'soft', 'retain']),
  sharing: z.enum(['shared', 'exclusive']).optional(),
  origin: z.enum(['created', 'adopted']).optional().describe('Absent while nothing has been made'),
  standbyFor: z.string().optional().describe('The other cluster that holds the host, and has the resource'),
  outputs: z.record(z.string(), z.unknown()),
  failure: z
    .object({ kind: z.string(), reason: z.string(), message: z.string(), attempts: z.int(), retryAt: time })
    .optional(),
  createdAt: time,
  readyAt: time.optional(),
  recheckAt: time.optional(),
  purgeAt: time.optional(),
})
export type RecordView = z.output<typeof recordShape>

/** Parsing leaves out what is the engine's own business: versions, hashes and idempotency tokens. */
export function viewOfRecord(record: KeyedRecord): RecordView {
  const { key, owner = null, readyAt, state } = record
  const ready = state === 'active' && readyAt !== undefined
  return recordShape.parse({ ...record, cluster: key.cluster, key: keyName(key), owner, ready })
}

export const recordsQuery = anyCluster.extend({
  state: recordState.optional(),
  type: word.optional(),
  search: word.optional().describe('Part of a name, an owner or a host'),
  ...paging,
})
export const recordsPage = pageShape(recordShape)
type Query = z.output<typeof recordsQuery>

function matches(record: KeyedRecord, { state = record.state, type = record.type, search }: Query): boolean {
  if (!isResource(record) || record.state !== state || record.type !== type) return false
  const names = [idOf(record), ...(record.hosts ?? []), ...(record.owner ? [refName(record.owner)] : [])]
  return search === undefined || names.some((name) => name.toLowerCase().includes(search.toLowerCase()))
}

const place = z.tuple([word, word])

export async function listRecords(runtime: Runtime, query: Query): Promise<z.output<typeof recordsPage>> {
  const [from = '', position] = placeIn(query.next, place) ?? []
  const found: KeyedRecord[] = []
  // One more than was asked for tells whether there is another page.
  const isFull = () => found.length > query.limit
  for (const cluster of (await clusterNames(runtime, query.cluster)).filter((name) => name >= from)) {
    let after = cluster === from ? position : undefined
    while (!isFull()) {
      const { records, next } = await runtime.state.records.list(cluster, { after, limit: READ_AT_ONCE })
      found.push(...records.filter((record) => matches(record, query)))
      if (next === undefined) break
      after = next
    }
  }
  const page = fitting(found, query.limit)
  const last = page.length < found.length ? page.at(-1) : undefined
  return { items: page.map(viewOfRecord), next: last ? cursorOf([last.key.cluster, positionOf(last)]) : null }
}
