import {
  ABSENT,
  cloudType,
  Failure,
  type Context,
  type Driver,
  type Item,
  type Observation,
  type Operation,
  type Outcome,
  type Typed,
} from '../../contract/index.ts'
import { all, eachAlone } from '../../support/batches.ts'
import { same } from '../../support/hash.ts'
import { MINUTE } from '../../support/time.ts'
import type { Access, ApplicationFields } from './access.ts'
import type { Application, Policy } from './schemas.ts'

export interface ApplicationSpec {
  /** What it is called at Cloudflare. */
  name: string
  /** In order, and at least one. */
  hostnames: string[]
  policies: { name?: string; id?: string }[]
  sessionDuration?: string
  allowedIdentityProviders?: string[]
  autoRedirectToIdentity?: boolean
}

/** `hostnames` are those that it was last seen to cover, and `aud` is what its tokens are issued for. */
export type ApplicationOutputs = { id: string; aud: string; hostnames: string[] }

export const POLICY_NOT_FOUND = 'PolicyNotFound'
export const AMBIGUOUS_POLICY = 'AmbiguousPolicy'
export const HOST_PROTECTED = 'HostProtectedElsewhere'

export const APPLICATION: Typed<ApplicationOutputs> = 'cloudflare-access'
export const applicationType = {
  ...cloudType(APPLICATION, 'route', 'Access application'),
  fixes: {
    [POLICY_NOT_FOUND]: "Create the policy in Cloudflare's Zero Trust dashboard, or correct spec.policies",
    [AMBIGUOUS_POLICY]: 'Name the policy by its id',
    [HOST_PROTECTED]: 'Take the host out of the other application',
  },
}

/** The legacy controller's, so that its applications are taken over with their `aud`. */
const TAG = 'managed-by-cloudflare-tunnel-ingress-controller'
const USUAL_SESSION = '24h'
const RETRY_IN = MINUTE

function hostnamesOf({ destinations, domain }: Application): string[] {
  const uris = destinations?.length ? destinations.map(({ uri }) => uri) : [domain]
  return uris.flatMap((uri) => uri ?? []).sort()
}

const outputsOf = (live: Application): ApplicationOutputs => ({
  id: live.id,
  aud: live.aud ?? '',
  hostnames: hostnamesOf(live),
})

type Refuse = (reason: string, message: string) => Failure

function policyIds({ policies }: ApplicationSpec, known: Policy[], refuse: Refuse): string[] {
  return policies.map(({ name, id }) => {
    const [first, second] = known.filter((policy) => (id ? policy.id === id : policy.name === name))
    const which = id ? `with the id ${id}` : `named "${name ?? ''}"`
    if (!first) throw refuse(POLICY_NOT_FOUND, `The account has no reusable Access policy ${which}`)
    if (second) throw refuse(AMBIGUOUS_POLICY, `The account has several reusable Access policies ${which}`)
    return first.id
  })
}

function fieldsFor(spec: ApplicationSpec, policies: string[]) {
  return {
    type: 'self_hosted',
    name: spec.name,
    domain: spec.hostnames[0] ?? '',
    destinations: spec.hostnames.map((uri) => ({ type: 'public' as const, uri })),
    policies,
    session_duration: spec.sessionDuration ?? USUAL_SESSION,
    allowed_idps: spec.allowedIdentityProviders ?? [],
    auto_redirect_to_identity: spec.autoRedirectToIdentity ?? false,
    tags: [TAG],
  } satisfies ApplicationFields
}

/** What differs, in the words of a plan. */
function differences(live: Application, wanted: ReturnType<typeof fieldsFor>): string[] {
  const inOrder = (live.policies ?? []).toSorted((a, b) => (a.precedence ?? 0) - (b.precedence ?? 0))
  const pairs = {
    name: [live.name, wanted.name],
    hosts: [hostnamesOf(live), wanted.destinations.map(({ uri }) => uri)],
    policies: [inOrder.map(({ id }) => id), wanted.policies],
    'session duration': [live.session_duration ?? USUAL_SESSION, wanted.session_duration],
    'identity providers': [(live.allowed_idps ?? []).toSorted(), wanted.allowed_idps.toSorted()],
    redirect: [!!live.auto_redirect_to_identity, wanted.auto_redirect_to_identity],
    tag: [!!live.tags?.includes(TAG), true],
  }
  return Object.entries(pairs).flatMap(([what, [is, should]]) => (same(is, should) ? [] : what))
}

/** One self-hosted application for each CloudflareAccess. It keeps its `aud` for as long as it exists. */
export function applicationDriver(
  access: Access,
  nameOf: (resource: string) => string,
): Driver<ApplicationSpec, ApplicationOutputs> {
  /** Making it again would sign everyone out, so only its own address can show that it is gone. */
  async function find({ name, record }: Item<ApplicationSpec, ApplicationOutputs>, context: Context) {
    const [listed, id] = [await access.applications(context), record?.outputs.id]
    const recorded = id ? (listed.find((it) => it.id === id) ?? (await access.application(context, id))) : undefined
    return recorded ?? listed.find((it) => it.name === nameOf(name) && it.id !== id)
  }

  /** Nothing is changed while a policy is unresolved. What is live goes on record all the same, as hosts rely on it. */
  async function wantedFor(spec: ApplicationSpec, live: Application | undefined, context: Context) {
    const outputs = live ? outputsOf(live) : {}
    const refuse: Refuse = (reason, message) =>
      new Failure(live ? 'invalid' : 'conflict', message, { reason, outputs, retryIn: RETRY_IN })
    const [applications, policies] = await all([access.applications(context), access.policies(context)])
    for (const other of applications.filter(({ id }) => id !== live?.id)) {
      const taken = hostnamesOf(other).find((host) => spec.hostnames.includes(host))
      if (taken) throw refuse(HOST_PROTECTED, `${taken} belongs to the Access application "${other.name ?? other.id}"`)
    }
    return fieldsFor(spec, policyIds(spec, policies, refuse))
  }

  async function observe(
    item: Item<ApplicationSpec, ApplicationOutputs>,
    context: Context,
  ): Promise<Observation<ApplicationOutputs>> {
    const live = await find(item, context)
    if (live && live.id !== item.record?.outputs.id && !live.tags?.includes(TAG)) {
      const detail = `An Access application named "${nameOf(item.name)}" exists, and is not ours`
      return item.spec ? new Failure('conflict', detail, { reason: 'Conflict', outputs: {} }) : ABSENT
    }
    const wanted = item.spec && (await wantedFor(item.spec, live, context))
    if (!live) return ABSENT
    const differing = wanted ? differences(live, wanted) : []
    const detail = differing.length > 0 ? `it differs in its ${differing.join(', ')}` : undefined
    return { ownership: 'ours', matches: !detail, detail, outputs: outputsOf(live) }
  }

  async function apply(
    operation: Operation<ApplicationSpec, ApplicationOutputs>,
    context: Context,
  ): Promise<Outcome<ApplicationOutputs>> {
    const id = operation.action === 'create' ? undefined : operation.found.outputs.id
    if (operation.action === 'delete') return access.delete(context, id ?? '').then(() => 'gone' as const)
    const { spec } = operation
    const policies = policyIds(
      spec,
      await access.policies(context),
      (reason, message) => new Failure('invalid', message, { reason }),
    )
    return { outputs: outputsOf(await access.write(context, fieldsFor(spec, policies), id)) }
  }

  return {
    ...applicationType,
    account: access.api.account,
    observe: (items, context) => eachAlone(items, (item) => observe(item, context)),
    apply: (operations, context) => eachAlone(operations, (operation) => apply(operation, context), 4),
  }
}
