import { z } from 'zod'
import type { Runtime } from '../../engine/index.ts'
import { inParallel } from '../../support/batches.ts'
import { memoised } from '../../support/collections.ts'
import { MINUTE } from '../../support/time.ts'
import { clusterNames } from '../clusters.ts'
import { pageOf, paging } from '../paging.ts'
import { health, HEALTHS, host, hostsIn, type Host } from './host-chain.ts'

export const hostQuery = z.strictObject({
  cluster: z.string().optional(),
  search: z.string().max(500).optional().describe('Words that must all occur in the host, its objects or its errors'),
  health: health.optional(),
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
  items: z.array(host).describe('Failing hosts first, then by name'),
  next: z.string().nullable(),
  matched: z.number().describe('Hosts on all pages'),
  counts: z.record(health, z.number()).describe('Hosts that the search finds, whatever `health` asks for'),
  readAt: z.number(),
})

export type HostQuery = z.output<typeof hostQuery>
export type HostPage = z.output<typeof hostPage>

interface Entry {
  host: Host
  text: string
}

interface Reading {
  at: number
  entries: Promise<Entry[]>
}

/** The table has no index by host, so someone who types a search is answered from one reading of it. */
const readings = new WeakMap<Runtime, Map<string, Reading>>()

const positionOf = ({ health, host, cluster }: Host): string => `${HEALTHS.indexOf(health)} ${host} ${cluster}`

function entryOf(host: Host): Entry {
  const objects = host.objects.flatMap(({ name, warnings }) => [name, ...warnings])
  const links = host.links.flatMap(({ type, name, problem = '' }) => [type, name, problem])
  return {
    host,
    text: [host.host, host.cluster, ...objects, ...links].join('\n').toLowerCase(),
  }
}

function read(runtime: Runtime, cluster: string, maxAge: number): Reading {
  const kept = readings.get(runtime) ?? new Map<string, Reading>()
  readings.set(runtime, kept)
  const now = runtime.clock.now()
  if (now - (kept.get(cluster)?.at ?? now) >= maxAge) kept.delete(cluster)
  return memoised(kept, cluster, () => {
    const entries = runtime.state.records
      .list(cluster)
      .then(({ records }) => hostsIn(runtime.resourceTypes, cluster, records).map(entryOf))
    entries.catch(() => kept.delete(cluster))
    return { at: now, entries }
  })
}

/** A pasted URL stands for its host, and a host also finds the wildcard that covers it. */
function matcher(search: string): (entry: Entry) => boolean {
  const words = search
    .toLowerCase()
    .split(/\s+/)
    .map((word) => /^https?:\/\/([^/:?#]+)/.exec(word)?.[1] ?? word)
    .map((word) => ({ word, wildcard: word.replace(/^[^.]+\./, '*.') }))
  return ({ host, text }) => words.every(({ word, wildcard }) => text.includes(word) || host.host === wildcard)
}

/** Every host that a record serves, with the objects that ask for it and the resources that it depends on. */
export async function listHosts(runtime: Runtime, query: HostQuery): Promise<HostPage> {
  const { cluster, search = '', maxAge } = query
  const clusters = await clusterNames(runtime, cluster)
  const times = [runtime.clock.now()]
  const entries = await inParallel(clusters, (name) => {
    const reading = read(runtime, name, maxAge)
    times.push(reading.at)
    return reading.entries
  })

  const found = entries.flat().filter(matcher(search))
  const counts = { failing: 0, waiting: 0, ready: 0, leaving: 0 }
  for (const { host } of found) counts[host.health]++
  const matched = found.map(({ host }) => host).filter(({ health }) => health === (query.health ?? health))
  return {
    ...pageOf(matched, positionOf, query),
    matched: matched.length,
    counts,
    readAt: Math.min(...times),
  }
}
