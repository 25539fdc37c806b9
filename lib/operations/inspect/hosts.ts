import { z } from 'zod'
import type { Holding } from '../../contract/index.ts'
import type { Runtime } from '../../engine/index.ts'
import { HEALTHS, healthShape, hostShape, type Host } from '../../hosts/host.ts'
import { countHosts, readHosts } from '../../hosts/read.ts'
import { withHolders } from '../../hosts/standbys.ts'
import { inParallel } from '../../support/batches.ts'
import { memoised } from '../../support/collections.ts'
import { canonicalHost } from '../../support/names.ts'
import { MINUTE } from '../../support/time.ts'
import { clusterNames } from '../clusters.ts'
import { pageOf, paging } from '../paging.ts'
import { flag } from '../shapes.ts'
import { hostIn } from './question.ts'

export const hostQuery = z.strictObject({
  cluster: z.string().optional(),
  search: z.string().max(500).optional().describe('Words that must all occur in the host, its objects or its errors'),
  host: z.string().optional().describe('Only the host of exactly this name'),
  outdated: flag.describe('Only hosts that are out of date'),
  health: healthShape.optional(),
  next: paging.next,
  limit: z.coerce.number().int().min(1).max(1000).default(100),
  maxAge: z.coerce
    .number()
    .min(0)
    .max(5 * MINUTE)
    .default(0)
    .describe('Accept a reading of the table that is up to this many milliseconds old'),
})

export const hostPage = z.object({
  items: z.array(hostShape).describe('Failing hosts first, then by name'),
  next: z.string().nullable(),
  matched: z.number().describe('Hosts on all pages'),
  counts: z.record(healthShape, z.number()).describe('Hosts that the search finds, whatever `health` asks for'),
  readAt: z.number(),
})

export type HostQuery = z.output<typeof hostQuery>
export type HostPage = z.output<typeof hostPage>

interface Reading<T> {
  at: number
  value: Promise<T>
}

type Readings<T> = WeakMap<Runtime, Map<string, Reading<T>>>

/** Someone who types a search, or turns pages, is answered from one reading. */
const hostReadings: Readings<Host[]> = new WeakMap()
const holdingReadings: Readings<Holding[]> = new WeakMap()

const positionOf = ({ health, host, cluster }: Host): string => `${HEALTHS.indexOf(health)} ${host} ${cluster}`

function reader<T>(readings: Readings<T>, runtime: Runtime, maxAge: number) {
  const kept = memoised(readings, runtime, () => new Map<string, Reading<T>>())
  return (name: string, load: () => Promise<T>): Reading<T> => {
    const now = runtime.clock.now()
    if (now - (kept.get(name)?.at ?? now) >= maxAge) kept.delete(name)
    return memoised(kept, name, () => {
      const value = load()
      value.catch(() => kept.delete(name))
      return { at: now, value }
    })
  }
}

/** An object is also found as kubectl names it, without its namespace. */
function textOf({ host, cluster, cause, objects, chain, links }: Host): string {
  return [
    ...[host, cluster, cause?.code],
    ...objects.flatMap(({ name, warnings }) => [name, name.replace(/\/.*\//, '/'), ...warnings]),
    ...chain.flatMap(({ name, problem }) => [name, problem]),
    ...links.map(({ type }) => type),
  ]
    .join('\n')
    .toLowerCase()
}

/** A URL, or a host with a port or a path, stands for the host. A host also finds the wildcard that covers it. */
function matcher(search: string): (host: Host) => boolean {
  const words = search.match(/\S+/g)?.map((written) => {
    const name = canonicalHost(hostIn(written) ?? written)
    return { word: written.toLowerCase(), name, wildcard: name.replace(/^[^.]+\./, '*.') }
  })
  return (host) => {
    if (!words) return true
    const text = textOf(host)
    return words.every(
      ({ word, name, wildcard }) => text.includes(word) || text.includes(name) || host.host === wildcard,
    )
  }
}

/** Every host that an object of ours names, published or not. */
export async function listHosts(runtime: Runtime, query: HostQuery): Promise<HostPage> {
  const { cluster, search = '', maxAge } = query
  const times = [runtime.clock.now()]
  const hosts = await inParallel(await clusterNames(runtime, cluster), (name) => {
    const reading = reader(hostReadings, runtime, maxAge)(name, () => readHosts(runtime, name))
    times.push(reading.at)
    return reading.value
  })
  const isAskedFor = ({ host, outdated }: Host) => host === (query.host ?? host) && (!query.outdated || !!outdated)
  const found = hosts.flat().filter(isAskedFor).filter(matcher(search))
  const matched = found.filter(({ health }) => health === (query.health ?? health))
  const { items, next } = pageOf(matched, positionOf, query)
  const everyHolding = () => reader(holdingReadings, runtime, maxAge)('all', () => runtime.state.holders.read()).value
  return {
    items: await withHolders(runtime, items, query.host ? undefined : await everyHolding()),
    next,
    matched: matched.length,
    counts: countHosts(found),
    readAt: Math.min(...times),
  }
}
