import type { RecordResponse } from 'cloudflare/resources/dns/records'
import type { Zone as OfficialZone } from 'cloudflare/resources/zones/zones'
import { randomBytes } from 'node:crypto'
import { isIPv4, isIPv6 } from 'node:net'
import { groupBy } from '../../../../lib/support/collections.ts'
import { refusal, type Query } from './envelope.ts'

export interface SimulatedRecord extends Required<Pick<RecordResponse, 'id' | 'name' | 'content' | 'proxied' | 'ttl'>> {
  type: string
  /** The API sends null for none, which the SDK's types do not say. */
  comment: NonNullable<RecordResponse['comment']> | null
}

type Fields = Partial<SimulatedRecord>

export interface RecordBatch {
  deletes?: Fields[]
  patches?: Fields[]
  puts?: Fields[]
  posts?: Fields[]
}

export const newId = (): string => randomBytes(16).toString('hex')

const DEFAULTS = { type: '', name: '', content: '', proxied: false, ttl: 1, comment: null }
const ADDRESSES = ['A', 'AAAA', 'CNAME']

const TESTS: Record<string, ((value: string, asked: string) => boolean) | undefined> = {
  exact: (value, asked) => value === asked,
  contains: (value, asked) => value.includes(asked),
  startswith: (value, asked) => value.startsWith(asked),
  endswith: (value, asked) => value.endsWith(asked),
}

/** A DNS zone on the Free plan, but for its size. */
export class Zone {
  readonly id = newId()
  records = new Map<string, SimulatedRecord>()
  quota = Infinity
  status: OfficialZone['status'] = 'active'
  type: OfficialZone['type'] = 'full'
  paused = false
  /** False when the token may list the zone, but has no right to its records. */
  permitted = true

  constructor(readonly name: string) {}

  find(query: Query): SimulatedRecord[] {
    const filters = Object.entries(query).flatMap(([key, asked = '']) => {
      const [, field, test = 'exact'] = /^(type|name|content|comment)(?:\.(\w+))?$/.exec(key) ?? []
      const read = (record: SimulatedRecord) => String(record[field as keyof SimulatedRecord] ?? '').toLowerCase()
      return field ? [(record: SimulatedRecord) => TESTS[test]?.(read(record), asked.toLowerCase())] : []
    })
    const any = query.match === 'any' && filters.length > 0
    return [...this.records.values()].filter((record) =>
      any ? filters.some((test) => test(record)) : filters.every((test) => test(record)),
    )
  }

  /** Deletes, patches, puts and posts, in that order. The first error undoes all of it. */
  change({ deletes = [], patches = [], puts = [], posts = [] }: RecordBatch): Required<RecordBatch> {
    if (deletes.length + patches.length + puts.length + posts.length > 200)
      throw refusal(400, 1004, 'A batch holds at most 200 operations')
    const draft = new Map(this.records)
    const take = ({ id = '' }: Fields): SimulatedRecord => {
      const record = draft.get(id)
      if (!record) throw refusal(404, 81044, 'Record does not exist.')
      draft.delete(id)
      return record
    }
    const names = new Set(
      [...patches, ...puts, ...posts].map(({ id = '', name }) => this.#qualified(name ?? draft.get(id)?.name ?? '')),
    )
    const byName = groupBy(
      [...draft.values()].filter(({ name }) => names.has(name)),
      ({ name }) => name,
    )
    const put = (fields: SimulatedRecord): SimulatedRecord => {
      const record = { ...fields, name: this.#qualified(fields.name) }
      const neighbours = (byName.get(record.name) ?? []).filter((other) => draft.get(other.id) === other)
      validate(record, neighbours)
      if (draft.size >= this.quota) throw refusal(400, 81045, 'Record quota exceeded.')
      draft.set(record.id, record)
      byName.set(record.name, [...neighbours, record])
      return record
    }
    /** Only a delete and a post can change a record's type. */
    const toEdit = (fields: Fields): SimulatedRecord => {
      const record = take(fields)
      if ((fields.type ?? record.type) !== record.type) throw refusal(400, 1004, 'DNS Validation Error')
      return record
    }
    const result = {
      deletes: deletes.map(take),
      patches: patches.map((fields) => put({ ...toEdit(fields), ...fields })),
      puts: puts.map((fields) => put({ ...DEFAULTS, ...fields, id: toEdit(fields).id })),
      posts: posts.map((fields) => put({ ...DEFAULTS, ...fields, id: newId() })),
    }
    this.records = draft
    return result
  }

  #qualified(name: string): string {
    const bare = name.toLowerCase().replace(/\.$/, '')
    return bare === this.name || bare.endsWith(`.${this.name}`) ? bare : `${bare}.${this.name}`
  }
}

function validate(
  { type, name, content, ttl, proxied, comment }: SimulatedRecord,
  neighbours: SimulatedRecord[],
): void {
  const wellNamed = name.length <= 253 && name.split('.').every((label) => /^([\w-]{1,63}|\*)$/.test(label))
  const lifetime = ttl === 1 || (ttl >= 60 && ttl <= 86400)
  const wellFormed = type === 'A' ? isIPv4(content) : type !== 'AAAA' || isIPv6(content)
  if (!type || !content || !wellFormed || !wellNamed || !lifetime || (proxied && !ADDRESSES.includes(type)))
    throw refusal(400, 1004, 'DNS Validation Error')
  if ((comment?.length ?? 0) > 100)
    throw refusal(400, 9313, 'DNS record comment exceeds the maximum length of 100 characters.')
  if (neighbours.some((other) => other.type === type && other.content === content))
    throw refusal(400, 81058, 'An identical record already exists.')
  const addresses = ADDRESSES.includes(type) ? neighbours.filter((other) => ADDRESSES.includes(other.type)) : []
  if (type === 'CNAME' && addresses.length > 0)
    throw refusal(400, 81053, 'An A, AAAA, or CNAME record with that host already exists.')
  if (addresses.some((other) => other.type === 'CNAME'))
    throw refusal(400, 81054, 'A CNAME record with that host already exists.')
}
