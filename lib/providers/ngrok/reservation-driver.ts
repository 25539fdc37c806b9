import {
  cloudType,
  type Context,
  type Driver,
  type Item,
  type Observation,
  type Observed,
  type Operation,
  type Outcome,
  type ResourceRecord,
  type Typed,
} from '../../contract/index.ts'
import { pollInterval } from '../../support/backoff.ts'
import { eachAlone } from '../../support/batches.ts'
import { digest } from '../../support/hash.ts'
import { MINUTE } from '../../support/time.ts'
import { faultOf } from '../failures.ts'
import type { NgrokApi } from './api.ts'
import { BEFORE_CREATING, WHILE_WAITING } from './collection.ts'
import { NGROK_FIXES } from './errors.ts'
import { askedBy, compare, type Asked, type Explicit } from './fields.ts'
import type { ReservedDomain } from './replies.ts'

/** A reserved domain, named by its host. */
export const RESERVATION: Typed<ReservationOutputs> = 'ngrok-domain'
export const reservationType = { ...cloudType(RESERVATION, 'dns', 'Reserved domain'), fixes: NGROK_FIXES }

interface Fields {
  description: string
  metadata: string
  resolves_to: { value: string }[]
}

/** `null` asks for nothing and makes no call. It lets a Domain on its way out still change its reclaim policy. */
export type ReservationSpec = (Fields & Explicit) | null

export type ReservationOutputs = Partial<ReturnType<typeof factsOf>> &
  Asked & {
    /** ngrok was asked, and has no such reservation. */
    missing?: boolean
    /** It is not the one that this record made or first saw. The claims tell whether another Domain made it. */
    replaced?: boolean
    waitingSince?: number
  }

function factsOf(live: ReservedDomain) {
  const { certificate_management_policy: policy, certificate_management_status: management } = live
  const job = management?.provisioning_job
  return {
    id: live.id,
    domain: live.domain,
    resolvesTo: live.resolves_to?.length ? live.resolves_to.map(({ value }) => ({ value })) : null,
    cnameTarget: live.cname_target ?? null,
    acmeChallengeCNAMETarget: live.acme_challenge_cname_target ?? null,
    certificate: live.certificate ? { id: live.certificate.id } : null,
    certificateManagementPolicy: policy
      ? { authority: policy.authority ?? '', privateKeyType: policy.private_key_type ?? '' }
      : null,
    certificateManagementStatus: management
      ? {
          renewsAt: management.renews_at || null,
          provisioningJob: job
            ? {
                errorCode: job.error_code || null,
                message: job.msg || null,
                startedAt: job.started_at || null,
                retriesAt: job.retries_at || null,
              }
            : null,
        }
      : null,
  }
}

const isAnother = (live: ReservedDomain, { id = live.id }: ReservationOutputs): boolean => id !== live.id

function describe(live: ReservedDomain, known: ReservationOutputs, now: number): Observed<ReservationOutputs> {
  const replaced = known.replaced || isAnother(live, known)
  const outputs = { ...factsOf(live), asked: known.asked, ...(replaced && { replaced }) }
  if (!live.certificate_management_policy || live.certificate) return { outputs }
  const waitingSince = known.waitingSince ?? now
  return {
    outputs: { ...outputs, waitingSince },
    ready: false,
    recheckIn: pollInterval(waitingSince, now, 10 * MINUTE),
  }
}

function comparison(live: ReservedDomain, spec: Fields & Explicit, record?: ResourceRecord<ReservationOutputs>) {
  const has: Fields = {
    description: live.description ?? '',
    metadata: live.metadata ?? '',
    resolves_to: factsOf(live).resolvesTo ?? [],
  }
  // A record from before `asked` was kept still knows the last spec by its hash.
  return compare(has, spec, record?.outputs.asked ?? (record?.specHash === digest(has) ? askedBy(has) : undefined))
}

/** Anything but a first look and a wait for the certificate needs a fresh answer. */
function staleness({ spec, record, changed }: Item<ReservationSpec, ReservationOutputs>): number {
  if (!spec || faultOf(record)) return 0
  if (!record?.origin) return BEFORE_CREATING
  return record.outputs.waitingSince && !changed ? WHILE_WAITING : 0
}

export function reservationDriver({
  account,
  domains,
}: NgrokApi): Driver<ReservationSpec, ReservationOutputs, ReservedDomain> {
  async function find(
    item: Item<ReservationSpec, ReservationOutputs>,
    context: Context,
  ): Promise<ReservedDomain | undefined> {
    const id = item.record?.outputs.id
    const staleFor = staleness(item)
    const matches = ({ domain }: ReservedDomain) => domain === item.name
    const known = id && staleFor === 0 ? await domains.get(context, id, matches) : undefined
    if (known) return known
    const [found] = await domains.search(context, { matches, narrow: ['domain', item.name], single: true, staleFor })
    return found ?? (id && staleFor > 0 ? domains.get(context, id, matches) : undefined)
  }

  async function observe(
    item: Item<ReservationSpec, ReservationOutputs>,
    context: Context,
  ): Promise<Observation<ReservationOutputs, ReservedDomain>> {
    const { spec, record } = item
    if (spec === null) return { ownership: 'adoptable', matches: true, outputs: record?.outputs ?? {} }
    const live = await find(item, context)
    if (!live) return { absent: true, outputs: { missing: true, asked: spec && askedBy(spec) } }
    const known = record?.outputs ?? {}
    const { changes = {}, asked } = spec ? comparison(live, spec, record) : { asked: known.asked }
    const differing = Object.keys(changes)
    return {
      ...describe(live, { ...known, asked }, context.now()),
      // A reservation has no room for an owner tag: its description and metadata are the user's. The claims tell who made
      // the one on record, so no other is released.
      ownership: !spec && isAnother(live, known) ? 'foreign' : 'adoptable',
      matches: differing.length === 0,
      detail: differing.length > 0 ? `it differs in ${differing.join(', ')}` : undefined,
      live,
    }
  }

  async function apply(
    operation: Operation<ReservationSpec, ReservationOutputs, ReservedDomain>,
    context: Context,
  ): Promise<Outcome<ReservationOutputs>> {
    const { name, record } = operation
    if (operation.action === 'create') {
      const { description, metadata, resolves_to: targets = [] } = operation.spec ?? {}
      const body = { domain: name, description, metadata, ...(targets.length > 0 && { resolves_to: targets }) }
      const created = await domains.create(context, body, ({ domain }) => domain === name)
      return describe(created, { asked: record.outputs.asked }, context.now())
    }
    const live = operation.found.live as ReservedDomain
    if (operation.action === 'delete') {
      await domains.delete(context, live.id)
      return 'gone'
    }
    const spec = operation.spec as Fields
    const updated = await domains.update(context, live.id, comparison(live, spec, record).changes)
    return describe(updated, { ...record.outputs, asked: comparison(updated, spec, record).asked }, context.now())
  }

  return {
    ...reservationType,
    account,
    instanceOf: ({ id, replaced }) => ({ id, replaced }),
    observe: (items, context) => eachAlone(items, (item) => observe(item, context)),
    apply: (operations, context) => eachAlone(operations, (operation) => apply(operation, context)),
  }
}
