import { z } from 'zod'
import { idOf, isLive, keyName, refName, type KeyedRecord } from '../../contract/index.ts'
import { emittedEvents, type Runtime } from '../../engine/index.ts'
import { groupBy, memoised, unique } from '../../support/collections.ts'

/** Worst first. `leaving` is soft-deleted or being purged. */
export const HEALTHS = ['failing', 'waiting', 'ready', 'leaving'] as const
export const health = z.enum(HEALTHS)

const link = z.object({
  stage: z.enum(['route', 'dns', 'certificate']),
  key: z.string(),
  type: z.string(),
  name: z.string(),
  label: z.string().describe('What it is, in a word'),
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
  links: z.array(link).describe('The resources that serve the host, by stage'),
})

export type Health = z.output<typeof health>
export type Link = z.output<typeof link>
export type Host = z.output<typeof host>

/** The records of one key. */
interface Siblings {
  byId: Map<string, KeyedRecord>
  /** Something that serves all of the key's hosts, such as a connector, and is not ready. */
  brokenFoundation?: KeyedRecord
}

const STAGES = link.shape.stage.options

type Types = Runtime['resourceTypes']

/** What runs a route, such as an agent's Deployment, is shown with it. So is a type that only a later release knows. */
function stageOf(types: Types, { type }: KeyedRecord): Link['stage'] {
  const role = types.get(type)?.role ?? 'route'
  return role === 'workload' ? 'route' : role
}

function healthOf(record: KeyedRecord): Health {
  const { state, failure, readyAt } = record
  if (failure) return 'failing'
  if (!isLive(record)) return 'leaving'
  return state === 'active' && readyAt !== undefined ? 'ready' : 'waiting'
}

function siblingsOf(records: KeyedRecord[]): Siblings {
  const foundations = records.filter(({ owner, hosts }) => !owner && !hosts?.length)
  const first = (health: Health) => foundations.find((record) => healthOf(record) === health)
  return {
    byId: new Map(records.map((record) => [idOf(record), record])),
    brokenFoundation: first('failing') ?? first('waiting'),
  }
}

const waitsFor = (record: KeyedRecord | undefined): string | undefined =>
  record && `Waits for ${idOf(record)}${record.failure ? `: ${record.failure.message}` : ''}`

function healthInChain(
  record: KeyedRecord,
  stage: Link['stage'],
  { byId, brokenFoundation }: Siblings,
): Pick<Link, 'health' | 'problem'> {
  const health = healthOf(record)
  // A route that is in place carries nothing while its connector is down.
  if (health === 'ready' && brokenFoundation && stage === 'route')
    return { health: 'waiting', problem: waitsFor(brokenFoundation) }
  if (health !== 'waiting') return { health, problem: record.failure?.message }
  const needed = (record.needs ?? []).flatMap((id) => byId.get(id) ?? [])
  return { health, problem: waitsFor(needed.find((other) => healthOf(other) !== 'ready')) }
}

function linkOf(types: Types, record: KeyedRecord, siblings: Siblings): Link {
  const { key, type, name, failure, readyAt, purgeAt } = record
  const stage = stageOf(types, record)
  const times = { since: readyAt, retryAt: failure?.retryAt, purgeAt }
  return {
    stage,
    key: keyName(key),
    type,
    name,
    label: types.get(type)?.describe(name).label ?? type,
    ...healthInChain(record, stage, siblings),
    ...times,
  }
}

function warningsByObject(records: KeyedRecord[]): Map<string, string[]> {
  const warnings = new Map<string, string[]>()
  for (const record of records)
    for (const { type, message } of emittedEvents(record))
      if (type === 'Warning') memoised(warnings, record.name, () => []).push(message)
  return warnings
}

/** One cluster's records, regrouped by the host names that they serve. */
export function hostsIn(types: Types, cluster: string, records: KeyedRecord[]): Host[] {
  const warnings = warningsByObject(records)
  const served = [...groupBy(records, ({ key }) => keyName(key)).values()].flatMap((own) => {
    const siblings = siblingsOf(own)
    return own.flatMap((record) => {
      const names = unique(record.hosts?.map((name) => name.toLowerCase()) ?? [])
      return names.map((name) => ({ name, owner: record.owner, link: linkOf(types, record, siblings) }))
    })
  })
  return [...groupBy(served, ({ name }) => name)].map(([name, own]) => {
    const links = own
      .sort((a, b) => STAGES.indexOf(a.link.stage) - STAGES.indexOf(b.link.stage))
      .map(({ link }) => link)
    const owners = unique(own.flatMap(({ owner }) => (owner ? refName(owner) : [])))
    return {
      cluster,
      host: name,
      health: HEALTHS.find((worst) => links.some(({ health }) => health === worst)) ?? 'ready',
      objects: owners.map((owner) => ({ name: owner, warnings: warnings.get(owner) ?? [] })),
      links,
    }
  })
}
