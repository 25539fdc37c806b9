import { z } from 'zod'
import { fullName, idOf, keyName, refName, type KeyedRecord } from '../contract/index.ts'
import { NOTICE } from '../engine/ledger.ts'
import type { Told } from '../engine/report.ts'
import { groupBy, memoised, unique } from '../support/collections.ts'

/** Worst first. `leaving` is soft-deleted or being purged. */
export const HEALTHS = ['failing', 'waiting', 'ready', 'leaving'] as const
export const health = z.enum(HEALTHS)

const link = z.object({
  stage: z.enum(['route', 'dns', 'certificate']),
  key: z.string(),
  type: z.string(),
  name: z.string(),
  health,
  problem: z.string().optional().describe('Why it is failing, or what it waits for'),
  since: z.number().optional(),
  retryAt: z.number().optional(),
  purgeAt: z.number().optional(),
})

export const host = z.object({
  cluster: z.string(),
  host: z.string(),
  health,
  objects: z.array(z.object({ name: z.string().describe('KIND/NAMESPACE/NAME'), warnings: z.array(z.string()) })),
  links: z.array(link).describe('The resources that serve the host'),
})

export type Health = z.output<typeof health>
export type Link = z.output<typeof link>
export type Host = z.output<typeof host>

type Neighbour = (of: KeyedRecord, id: string) => KeyedRecord | undefined

/** Everything made for a certificate counts as that, its validation records included. */
function stageOf({ key, type }: KeyedRecord): Link['stage'] {
  if (`${key.controller} ${type}`.includes('certificate')) return 'certificate'
  return /dns|domain|reservation/.test(type) ? 'dns' : 'route'
}

function healthOf({ state, failure, readyAt }: KeyedRecord): Health {
  if (failure) return 'failing'
  if (state === 'soft-deleted' || state === 'purging') return 'leaving'
  return state === 'active' && readyAt !== undefined ? 'ready' : 'waiting'
}

function awaited(record: KeyedRecord, neighbour: Neighbour): string | undefined {
  for (const id of record.needs ?? []) {
    const needed = neighbour(record, id)
    if (needed && healthOf(needed) === 'ready') continue
    return `Waits for ${id}${needed?.failure ? `: ${needed.failure.message}` : ''}`
  }
  return undefined
}

function linkOf(record: KeyedRecord, neighbour: Neighbour): Link {
  const { key, type, name, failure, readyAt, purgeAt } = record
  const health = healthOf(record)
  const problem = health === 'waiting' ? awaited(record, neighbour) : failure?.message
  const times = { since: readyAt, retryAt: failure?.retryAt, purgeAt }
  return { stage: stageOf(record), key: keyName(key), type, name, health, problem, ...times }
}

function warningsByObject(records: KeyedRecord[]): Map<string, string[]> {
  const warnings = new Map<string, string[]>()
  for (const { name, outputs } of records.filter(({ type }) => type === NOTICE)) {
    const { notices = [] } = outputs as Told
    const messages = notices.filter(({ type }) => type === 'Warning').map(({ message }) => message)
    memoised(warnings, name, () => []).push(...messages)
  }
  return warnings
}

/** One cluster's records, regrouped by the host names that they serve. */
export function hostsIn(cluster: string, records: KeyedRecord[]): Host[] {
  const byId = new Map(records.map((record) => [`${fullName(record.key)} ${idOf(record)}`, record]))
  const neighbour: Neighbour = ({ key }, id) => byId.get(`${fullName(key)} ${id}`)
  const warnings = warningsByObject(records)
  const served = records.flatMap((record) =>
    unique(record.hosts?.map((name) => name.toLowerCase()) ?? []).map((name) => ({ name, record })),
  )
  return [...groupBy(served, ({ name }) => name)].map(([name, own]) => {
    const links = own.map(({ record }) => linkOf(record, neighbour))
    const owners = unique(own.flatMap(({ record: { owner } }) => (owner ? refName(owner) : [])))
    return {
      cluster,
      host: name,
      health: HEALTHS.find((worst) => links.some(({ health }) => health === worst)) ?? 'ready',
      objects: owners.map((owner) => ({ name: owner, warnings: warnings.get(owner) ?? [] })),
      links,
    }
  })
}
