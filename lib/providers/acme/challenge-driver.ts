// The TXT records of DNS-01. A name can hold the values of several orders and clusters, so each is a resource of its own.
import { Resolver } from 'node:dns/promises'
import {
  ABSENT,
  cloudType,
  Failure,
  messageOf,
  type Account,
  type Context,
  type Driver,
  type Item,
  type Observation,
  type Observed,
  type Operation,
  type Outcome,
  type ResourceType,
  type Typed,
} from '../../contract/index.ts'
import { all, eachAlone } from '../../support/batches.ts'
import { canonicalHost } from '../../support/names.ts'
import { SECOND } from '../../support/time.ts'
import { NO_ZONE, type DnsZone } from '../zones.ts'
import type { Challenge } from './order-driver.ts'

/** Where a challenge's record is: at `_acme-challenge`, or at the end of the CNAMEs that lead from there. */
export type Place = { zoneId: string; at: string }

/** A DNS provider that can hold challenge records. It adds and removes one value, and leaves the others at that name. */
export interface ChallengeHost {
  /** As messages name it. */
  title: string
  account: Account
  /** How long a change may take to reach all of its name servers. */
  propagationDelay: number
  zoneOf(context: Context, name: string): Promise<DnsZone | undefined>
  /** The target of the CNAME at the name. */
  target(context: Context, place: Place): Promise<string | undefined>
  /** False, too, when the zone is gone. */
  has(context: Context, place: Place, value: string): Promise<boolean>
  add(context: Context, place: Place, value: string): Promise<void>
  remove(context: Context, place: Place, value: string): Promise<void>
}

export interface Propagation {
  propagationDelay?: number
  /** DNS servers that must all answer with a record before it counts as published. */
  resolvers?: string[]
}

/** `unseen` says why a resolver does not answer with it yet. */
export type ChallengeOutputs = Place & { provider: string; value: string; addedAt?: number; unseen?: string }

export const CHALLENGE: Typed<ChallengeOutputs> = 'acme-challenge'

export const challengeType = {
  ...cloudType(CHALLENGE, 'certificate', 'Challenge record'),
  fixes: { [NO_ZONE]: 'Host the zone there, or delegate the name to a zone there with a CNAME' },
} satisfies ResourceType

const MOST_CNAMES = 8
const NO_ANSWER = ['ENODATA', 'ENOTFOUND']

const nameFor = (domain: string): string => `_acme-challenge.${domain}`

export const challengeName = ({ domain, value }: Challenge): string => `${nameFor(domain)}/${value}`

/** Without servers, it asks those of the system. */
async function resolve(type: 'TXT' | 'CNAME', name: string, servers?: string[]): Promise<string[]> {
  const resolver = new Resolver({ timeout: 2 * SECOND, tries: 2 })
  if (servers) resolver.setServers(servers)
  try {
    if (type === 'CNAME') return await resolver.resolveCname(name)
    return (await resolver.resolveTxt(name)).map((strings) => strings.join(''))
  } catch (error) {
    if (NO_ANSWER.includes((error as NodeJS.ErrnoException).code ?? '')) return []
    throw error
  }
}

export function challengeDriver(
  host: ChallengeHost,
  { propagationDelay = host.propagationDelay, resolvers }: Propagation,
): Driver<Challenge, ChallengeOutputs> {
  /** DNS is asked only about a name outside the provider's zones. */
  async function delegationOf(name: string): Promise<string> {
    const homeless = `${name} is in no zone of the ${host.title} account`
    const [target] = await resolve('CNAME', name, resolvers).catch((error: unknown) => {
      throw new Failure('retry', `${homeless}, and looking for a CNAME there failed: ${messageOf(error)}`)
    })
    if (!target) throw new Failure('conflict', `${homeless}, and no CNAME leads from it to one`, { reason: NO_ZONE })
    return canonicalHost(target)
  }

  async function placeFor(context: Context, domain: string): Promise<Place> {
    let at = nameFor(domain)
    for (let followed = 0; followed <= MOST_CNAMES; followed++) {
      const zone = await host.zoneOf(context, at)
      const target = await (zone ? host.target(context, { zoneId: zone.id, at }) : delegationOf(at))
      if (target) at = target
      else if (zone) return { zoneId: zone.id, at }
    }
    throw new Failure('conflict', `The CNAMEs from ${nameFor(domain)} do not end`, { reason: 'CnameLoop' })
  }

  async function whyUnseen({ at, value }: ChallengeOutputs): Promise<string | undefined> {
    const ask = (server: string) =>
      resolve('TXT', at, [server]).then(
        (values) => (values.includes(value) ? undefined : `${server} does not answer with the TXT record ${at} yet`),
        (error: unknown) => `${server} cannot be asked for the TXT record ${at}: ${messageOf(error)}`,
      )
    return (await all((resolvers ?? []).map(ask))).find(Boolean)
  }

  /** Resolvers are not asked before the delay is over, or they would cache the record's absence. */
  async function propagation(known: ChallengeOutputs, now: number): Promise<Observed<ChallengeOutputs>> {
    const { addedAt = now } = known
    const left = addedAt + propagationDelay - now
    if (left > 0) return { outputs: { ...known, addedAt }, ready: false, recheckIn: left }
    const unseen = await whyUnseen(known)
    return { outputs: { ...known, addedAt, unseen }, ready: !unseen, recheckIn: unseen ? 2 * SECOND : undefined }
  }

  async function observe(
    { spec, record }: Item<Challenge, ChallengeOutputs>,
    context: Context,
  ): Promise<Observation<ChallengeOutputs>> {
    const isThere = (outputs: ChallengeOutputs) => host.has(context, outputs, outputs.value)
    const found = async (outputs: ChallengeOutputs) => {
      // Only the holder of the account key can work out the value, so it needs no owner tag.
      return {
        ownership: 'ours',
        matches: true,
        ...(spec ? await propagation(outputs, context.now()) : { outputs }),
      } as const
    }
    // One at a provider that is no longer configured is out of reach, and does no harm.
    const known = record?.outputs.provider === host.title ? (record.outputs as ChallengeOutputs) : undefined
    if (known && (await isThere(known))) return found(known)
    if (!spec) return ABSENT
    const outputs = { ...(await placeFor(context, spec.domain)), provider: host.title, value: spec.value }
    return (await isThere(outputs)) ? found(outputs) : { ...ABSENT, outputs }
  }

  async function apply(
    { action, record }: Operation<Challenge, ChallengeOutputs>,
    context: Context,
  ): Promise<Outcome<ChallengeOutputs>> {
    const outputs = record.outputs as ChallengeOutputs
    await host[action === 'delete' ? 'remove' : 'add'](context, outputs, outputs.value)
    return action === 'delete' ? 'gone' : propagation(outputs, context.now())
  }

  return {
    ...challengeType,
    account: host.account,
    // Two values may go to one record set, and Route 53 takes five calls a second.
    observe: (items, context) => eachAlone(items, (item) => observe(item, context), 1),
    apply: (operations, context) => eachAlone(operations, (operation) => apply(operation, context), 1),
  }
}
