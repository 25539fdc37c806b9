import type { Context, ResourceType } from './driver.ts'
import { isTransient } from './failure.ts'
import type { KubeObject } from './kube.ts'
import type { Problem } from './problem.ts'
import { isLive, type FailureKind, type ResourceRecord } from './resource.ts'

/** What a host can depend on. Of two links that are broken, the earlier is the likelier cause. */
export const STAGES = ['object', 'policy', 'backend', 'workload', 'tunnel', 'route', 'dns', 'certificate'] as const
export type Stage = (typeof STAGES)[number]

/** On an object, with the value `ignore`: its hosts are meant to be down at times, and are left out of host health. */
export const HEALTH_ANNOTATION = 'gatehouse.dev/health'

export type Cause = Pick<Problem, 'code' | 'message' | 'fix'>

/**
 * - `waiting`: it does not do its job yet.
 * - `updating`: an earlier version does its job, and the present one is on its way.
 * - `refused`: the present version will not be applied. An earlier one, if there was one, stays.
 * - `failing`: it does not do its job, and will not until someone acts.
 * - `leaving`: nothing asks for it any more.
 */
export type LinkState = 'ready' | 'waiting' | 'updating' | 'refused' | 'failing' | 'leaving'

/** One thing that a request to a host depends on. It must not change with the time alone, since it is stored. */
export interface Link {
  stage: Stage
  /** What a user would call it, such as "Tunnel route". */
  label: string
  name: string
  /** The type of its record, if that is kept for this host. */
  type?: string
  state: LinkState
  /** Why it is not ready. On a link that is ready, it is a remark. */
  cause?: Cause
  /** `KIND/NAMESPACE/NAME` of the object to mend, where that is not the chain's. */
  object?: string
  readyAt?: number
  retryAt?: number
  purgeAt?: number
  expiresAt?: number
  /** What a resync should look at. A finding from before `after` is about something that has changed since. */
  probe?: { type: string; name: string; after?: number }
}

/** What a visitor gets through a chain. A host moves only to a cluster that gives the same. */
export interface Serving {
  /** As `pathName` writes them. */
  paths: string[]
  /** It answers HTTPS, with a certificate that covers the host. */
  https?: boolean
  /** It asks for a login. Two that let the same people in have the same text here. */
  login?: string
}

/** What one object asks of one host, and how far that is in place. A host has a chain for each object that names it. */
export interface Chain {
  host: string
  object: KubeObject
  links: Link[]
  warnings?: string[]
  /** The object only prepares the host, which fails with this cause unless another chain has a `route` link. */
  unrouted?: Cause
  serves?: Serving
}

/** `unknown` is for what could not be read. */
export interface ProbeResult {
  state: 'ready' | 'waiting' | 'failing' | 'unknown'
  cause?: Cause
}

/** Looks, at each resync, at something that changes too often to be watched, or that announces no change. */
export interface Probe {
  type: string
  /** One in the `cloud` also runs while the cluster cannot be reached. */
  scope: 'cluster' | 'cloud'
  /** Returns one result for each name, in order. */
  examine(names: string[], context: Context): Promise<ProbeResult[]>
}

export type LinkName = Pick<Link, 'stage' | 'label' | 'name'>

export const causeFrom = ({ code, message, fix, field }: Cause & Pick<Problem, 'field'>): Cause => ({
  code,
  message,
  fix: fix ?? (field && `Correct ${field}`),
})

/** The code of a wait that has no reason of its own: the link is being made, or follows an earlier one. */
export const PENDING = 'Pending'

export const pending = (message: string): Cause => ({ code: PENDING, message })

/** The link for an object, or for something that it refers to, given the Problem with it if there is one. */
export const linkUnless = (link: LinkName, problem?: Cause, state: LinkState = 'failing'): Link =>
  problem ? { ...link, state, cause: causeFrom(problem) } : { ...link, state: 'ready' }

export const objectLink = ({ kind, metadata: { namespace, name } }: KubeObject): LinkName => ({
  stage: 'object',
  label: kind,
  name: namespace ? `${namespace}/${name}` : name,
})

const FIXES: Record<FailureKind, string> = {
  retry: 'It is being retried. If that goes on, check the credentials with "gatehouse doctor"',
  throttled: "It is retried once the account's rate limit allows",
  quota: 'Raise the quota, or delete what the account no longer needs',
  conflict: 'Remove what is in the way, or use another name',
  invalid: 'Correct what was refused',
}

function standingBy(record: ResourceRecord, holder: string): Pick<Link, 'state' | 'cause'> {
  if (isLive(record)) return { state: 'ready', cause: { code: 'Standby', message: `The cluster ${holder} holds it` } }
  const message = `The route stays until the host's requests go to the cluster ${holder}`
  return { state: 'leaving', cause: { code: 'HandingOver', message } }
}

function standingOf(
  { fixes }: ResourceType,
  record: ResourceRecord | undefined,
  what: string,
): Pick<Link, 'state' | 'cause'> {
  if (!record) return { state: 'waiting', cause: pending(`${what} has not been made yet`) }
  const { state, readyAt, specHash, failure } = record
  const inPlace = state === 'active' && readyAt !== undefined
  const cause = failure && {
    code: failure.reason,
    message: failure.message,
    fix: fixes?.[failure.reason] ?? FIXES[failure.kind],
  }
  if (record.standbyFor && !cause) return standingBy(record, record.standbyFor)
  if (!isLive(record)) {
    const fate = state === 'purging' ? 'is being deleted' : 'is soft-deleted, and comes back with its object'
    return { state: 'leaving', cause: cause ?? { code: 'Removed', message: `${what} ${fate}` } }
  }
  if (!failure || failure.unchecked)
    return inPlace ? { state: 'ready' } : { state: 'waiting', cause: pending(`${what} is not ready yet`) }
  // A failure on the spec that was applied before is that of a repair, so nothing that worked is left.
  if (inPlace && failure.specHash !== specHash) return { state: isTransient(failure) ? 'updating' : 'refused', cause }
  return { state: isTransient(failure) ? 'waiting' : 'failing', cause }
}

/** The link for a resource, as its record shows it. */
export function linkTo(
  of: ResourceType,
  name: string,
  record: ResourceRecord | undefined,
  as?: Partial<LinkName>,
): Link {
  const { label, object } = of.describe(name)
  const shown = object ? [object.namespace, object.name].filter(Boolean).join('/') : name
  const link = { stage: of.role, label, name: shown, ...as }
  const { hosts, readyAt, failure, purgeAt } = record ?? {}
  return {
    ...link,
    ...standingOf(of, record, `${link.label} ${link.name}`),
    type: hosts?.length ? of.type : undefined,
    readyAt,
    retryAt: failure?.unchecked ? undefined : failure?.retryAt,
    purgeAt,
  }
}
