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
import { MINUTE } from '../../support/time.ts'
import type { Access } from './access.ts'
import {
  admissionOf,
  contentOf,
  differences,
  fieldsFor,
  hostnamesOf,
  isTagged,
  namesakeOf,
  USUAL_SESSION,
  type Content,
  type Rules,
} from './application-fields.ts'
import { isOfFleet, sharingOf, type Sharing } from './application-sharing.ts'
import { DRAIN_TIME } from './host-driver.ts'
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
  /** The hosts that other clusters hold. It is here so that a change of holder has the application looked at again. */
  heldElsewhere?: string[]
}

export type ApplicationOutputs = {
  id: string
  /** What its tokens are issued for. */
  aud: string
  /** Those that it was last seen to cover, without the ones that only other clusters want. */
  hostnames: string[]
  /** A digest of whom this cluster's spec lets in. */
  admission?: string
  /** The cluster whose rules it has, where they are not the ones that this cluster asks for. */
  overruledBy?: string
}

type ApplicationItem = Item<ApplicationSpec, ApplicationOutputs>
type Remarks = Pick<ApplicationOutputs, 'admission' | 'overruledBy'>

/** What an application that exists is to become. */
interface Edit extends Sharing, Remarks {
  content: Content
}

export const POLICY_NOT_FOUND = 'PolicyNotFound'
export const AMBIGUOUS_POLICY = 'AmbiguousPolicy'
const HOST_PROTECTED = 'HostProtectedElsewhere'
const OTHER_NAME = 'AccessNamedDifferently'
const SECOND_APPLICATION = 'SecondApplication'
/** The reasons for which another application is in the way. */
export const HOST_TAKEN = [HOST_PROTECTED, OTHER_NAME, SECOND_APPLICATION]

export const APPLICATION: Typed<ApplicationOutputs> = 'cloudflare-access'
export const applicationType = {
  ...cloudType(APPLICATION, 'route', 'Access application'),
  fixes: {
    [POLICY_NOT_FOUND]: "Create the policy in Cloudflare's Zero Trust dashboard, or correct spec.policies",
    [AMBIGUOUS_POLICY]: 'Name the policy by its id',
    [HOST_PROTECTED]: 'Take the host out of the other application',
    [OTHER_NAME]: 'Give the CloudflareAccess the same namespace and name in every cluster that has the host',
    [SECOND_APPLICATION]:
      'Protect its other hosts by a CloudflareAccess of another name, and then delete this one and apply it again',
  },
}

const RETRY_IN = MINUTE

const outputsOf = (live: Application, theirs: string[], { admission, overruledBy }: Remarks): ApplicationOutputs => ({
  id: live.id,
  aud: live.aud ?? '',
  hostnames: hostnamesOf(live).filter((host) => !theirs.includes(host)),
  admission,
  overruledBy,
})

const recheckFor = ({ draining }: Sharing): number | undefined => (draining.length > 0 ? DRAIN_TIME : undefined)

type Refuse = (reason: string, message: string) => Failure

function rulesFor(spec: ApplicationSpec, known: Policy[], refuse: Refuse): Rules {
  const policies = spec.policies.map(({ name, id }) => {
    const [first, second] = known.filter((policy) => (id ? policy.id === id : policy.name === name))
    const which = id ? `with the id ${id}` : `named "${name ?? ''}"`
    if (!first) throw refuse(POLICY_NOT_FOUND, `The account has no reusable Access policy ${which}`)
    if (second) throw refuse(AMBIGUOUS_POLICY, `The account has several reusable Access policies ${which}`)
    return first.id
  })
  return {
    policies,
    session_duration: spec.sessionDuration ?? USUAL_SESSION,
    allowed_idps: spec.allowedIdentityProviders ?? [],
    auto_redirect_to_identity: spec.autoRedirectToIdentity ?? false,
  }
}

/** A cluster that does not decide changes only the hosts. */
function editOf(live: Application, spec: ApplicationSpec, rules: Rules, sharing: Sharing): Edit {
  const [{ theirs, draining, decider }, present] = [sharing, contentOf(live)]
  const hostnames = [...spec.hostnames, ...theirs, ...draining].sort()
  const isOverruled = !!decider && differences(live, { ...present, rules }).length > 0
  return {
    ...sharing,
    content: decider ? { ...present, hostnames } : { name: spec.name, hostnames, rules },
    admission: admissionOf(rules),
    overruledBy: isOverruled ? decider : undefined,
  }
}

/** It goes with the last cluster that needs it. One that leaves earlier takes only its own hosts out. */
function departure(live: Application, sharing: Sharing): Observation<ApplicationOutputs, Edit> {
  const { theirs, draining } = sharing
  const found = { ownership: 'ours', matches: true, outputs: outputsOf(live, theirs, {}) } as const
  if (draining.length > 0) return { ...found, inProgress: true, recheckIn: recheckFor(sharing) }
  if (theirs.length === 0) return found
  const content = { ...contentOf(live), hostnames: theirs }
  return found.outputs.hostnames.length > 0 ? { ...found, live: { ...sharing, content } } : ABSENT
}

const hostIn = (live: Application, { hostnames }: ApplicationSpec): string | undefined =>
  hostnamesOf(live).find((host) => hostnames.includes(host))

/**
 * One self-hosted application for each CloudflareAccess, which the clusters that have a host of it in common share. It
 * keeps its `aud` for as long as it exists.
 */
export function applicationDriver(
  access: Access,
  nameOf: (resource: string) => string,
): Driver<ApplicationSpec, ApplicationOutputs, Edit> {
  const holdingsOf = (live: Application, context: Context) => context.holdings(access.api.account, hostnamesOf(live))

  /** The CloudflareAccess that it was made for, if a cluster of this fleet made it. */
  async function loginOf(live: Application, context: Context): Promise<string | undefined> {
    const namesake = namesakeOf(live)
    return namesake && isOfFleet(namesake.tunnel, await holdingsOf(live, context)) ? namesake.login : undefined
  }

  /** Making it again would sign everyone out, so only its own address can show that it is gone. */
  async function find({ name, spec, record }: ApplicationItem, context: Context) {
    const [listed, id] = [await access.applications(context), record?.outputs.id]
    const recorded = id ? (listed.find((it) => it.id === id) ?? (await access.application(context, id))) : undefined
    const own = recorded ?? listed.find((it) => it.name === nameOf(name) && it.id !== id)
    if (own || !spec) return own
    for (const other of listed.filter((it) => it.id !== id && hostIn(it, spec)))
      if ((await loginOf(other, context)) === name) return other
    return undefined
  }

  /** The reason and the message for an application that has one of the hosts. */
  async function clashWith(
    other: Application,
    host: string,
    name: string,
    context: Context,
  ): Promise<[string, string]> {
    const login = await loginOf(other, context)
    const fact = `${host} belongs to the Access application "${other.name ?? other.id}"`
    if (!login) return [HOST_PROTECTED, fact]
    return login === name
      ? [SECOND_APPLICATION, `${fact}, which ${name} cannot share because it has another already`]
      : [OTHER_NAME, `${fact}, which only a CloudflareAccess called ${login} can share`]
  }

  /** Nothing is changed while a policy is unresolved. What is live goes on record all the same, as hosts rely on it. */
  async function checked(name: string, spec: ApplicationSpec, outputs: Partial<ApplicationOutputs>, context: Context) {
    const refuse: Refuse = (reason, message) =>
      new Failure(outputs.id ? 'invalid' : 'conflict', message, { reason, outputs, retryIn: RETRY_IN })
    const [applications, policies] = await all([access.applications(context), access.policies(context)])
    for (const other of applications.filter(({ id }) => id !== outputs.id)) {
      const taken = hostIn(other, spec)
      if (taken) throw refuse(...(await clashWith(other, taken, name, context)))
    }
    return rulesFor(spec, policies, refuse)
  }

  async function observe(item: ApplicationItem, context: Context): Promise<Observation<ApplicationOutputs, Edit>> {
    const { name, spec, record } = item
    const live = await find(item, context)
    if (!live) {
      if (spec) await checked(name, spec, {}, context)
      return ABSENT
    }
    if (live.id !== record?.outputs.id && !isTagged(live)) {
      const detail = `An Access application named "${nameOf(name)}" exists, and is not ours`
      return spec ? new Failure('conflict', detail, { reason: 'Conflict', outputs: {} }) : ABSENT
    }
    const [wanted, had] = [spec?.hostnames ?? [], record?.outputs.hostnames ?? []]
    const stake = { login: name, covered: hostnamesOf(live), wanted, had }
    const sharing = sharingOf(stake, await holdingsOf(live, context), context)
    if (!spec) return departure(live, sharing)

    const rules = await checked(name, spec, outputsOf(live, sharing.theirs, record?.outputs ?? {}), context)
    const edit = editOf(live, spec, rules, sharing)
    const differing = differences(live, edit.content)
    const detail = differing.length > 0 ? `it differs in its ${differing.join(', ')}` : undefined
    const outputs = outputsOf(live, edit.theirs, edit)
    return { ownership: 'ours', matches: !detail, detail, outputs, live: edit, recheckIn: recheckFor(edit) }
  }

  async function create(spec: ApplicationSpec, context: Context): Promise<Outcome<ApplicationOutputs>> {
    const refuse: Refuse = (reason, message) => new Failure('invalid', message, { reason })
    const rules = rulesFor(spec, await access.policies(context), refuse)
    const made = await access.write(context, fieldsFor({ ...spec, rules }))
    return { outputs: outputsOf(made, [], { admission: admissionOf(rules) }) }
  }

  async function apply(
    operation: Operation<ApplicationSpec, ApplicationOutputs, Edit>,
    context: Context,
  ): Promise<Outcome<ApplicationOutputs>> {
    if (operation.action === 'create') return create(operation.spec, context)
    const [edit, id = ''] = [operation.found.live, operation.found.outputs.id]
    if (operation.action === 'delete') {
      await (edit ? access.write(context, fieldsFor(edit.content), id) : access.delete(context, id))
      return 'gone'
    }
    const update = edit as Edit
    const written = await access.write(context, fieldsFor(update.content), id)
    return { outputs: outputsOf(written, update.theirs, update), recheckIn: recheckFor(update) }
  }

  return {
    ...applicationType,
    account: access.api.account,
    observe: (items, context) => eachAlone(items, (item) => observe(item, context)),
    apply: (operations, context) => eachAlone(operations, (operation) => apply(operation, context), 4),
  }
}
