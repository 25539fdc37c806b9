import {
  kept,
  placeOf,
  refTo,
  type DesiredState,
  type Kind,
  type Problem,
  type Records,
  type Report,
  type Resource,
  type ResourceRecord,
  type Secrets,
  type Step,
  type View,
} from '../../contract/index.ts'
import type { NgrokApi } from '../../providers/ngrok/api.ts'
import { CLOUD_ENDPOINT } from '../../providers/ngrok/cloud-endpoint-driver.ts'
import { blamesPolicy } from '../../providers/ngrok/errors.ts'
import { originOf } from '../../providers/ngrok/url.ts'
import { all } from '../../support/batches.ts'
import { bad, good, progressEvents, statusWith, unmet, type ConditionValue } from './conditions.ts'
import type { CloudEndpoint } from './crds.ts'
import { endpointDomain, type Endpoint, type EndpointDomain } from './endpoint-domain.ts'
import { resolvePolicy, type ResolvedPolicy } from './policy.ts'
import { failureProblems, isError } from './problems.ts'
import type { Settings } from './settings.ts'
import { unreadInEndpoint } from './unread.ts'

/** How the controller is installed. */
export interface Setup {
  settings: Settings
  secrets: Secrets
  api: NgrokApi
  namespace: string
  agentNamespace: string
  softDeleteGrace: number
}

/** What both kinds of endpoint are made from. */
export interface Inputs {
  domain: EndpointDomain
  policy: ResolvedPolicy
  unread: Problem[]
}

export async function inputsOf(view: View, object: Endpoint, { settings, namespace }: Setup): Promise<Inputs> {
  const [domain, policy] = await all([
    endpointDomain(view, object, settings, namespace),
    resolvePolicy(view.kube, object),
  ])
  const unread = unreadInEndpoint(object)
  if (!unread.some(isError)) return { domain, policy, unread }
  // A misspelt binding must not reserve a public name either.
  const finding = domain.unasked
    ? bad('Pending', 'No Domain is made for a version that is not published')
    : domain.finding
  return { domain: { ...domain, finding, resources: [], ref: undefined }, policy, unread }
}

/** Why this version must not be published. An unknown field comes first, since it often causes the others. */
export const obstacleIn = ({ domain, policy, unread }: Inputs): Problem | undefined =>
  unread.find(isError) ?? domain.problem ?? policy.problem

/** ngrok cannot change an endpoint's scheme, so another scheme is another resource. */
export function cloudEndpointAt(object: CloudEndpoint, url: string): Omit<Resource, 'spec'> {
  const { scheme = 'https', host = '' } = originOf(url) ?? {}
  const hosts = host ? [host] : []
  return {
    type: CLOUD_ENDPOINT,
    name: `${placeOf(object.metadata)}:${scheme}`,
    owner: refTo(object),
    hosts,
    removal: 'delete',
  }
}

export const recordsOf = (records: Records, types: string[]): ResourceRecord[] =>
  types.flatMap((type) => records.ofType(type))

/** Holds on to what is serving, exactly as it is. */
export const stillServing = (records: ResourceRecord[]): Resource[] =>
  records.filter(({ origin, state }) => origin && state !== 'purging').map(kept)

/** An endpoint that is on its host already does not wait for the host's Domain again. */
export const mustWait = ({ unasked, origin }: EndpointDomain, serving: ResourceRecord[]): boolean =>
  unasked === true && !serving.some((record) => record.origin && record.hosts?.includes(origin?.host ?? ''))

export function leavingEndpoint(kind: Kind, object: Endpoint, type: string): DesiredState {
  const report = (records: Records, steps: Step[]): Report[] => {
    const deleted = steps.filter((step) => step.type === type && step.action !== 'adopt').slice(0, 1)
    return [
      {
        kind,
        object,
        problems: failureProblems(object, records.ofType(type)),
        events: progressEvents(deleted, kind.kind),
      },
    ]
  }
  return { resources: [], subjects: [{ kind, object, managed: false }], report }
}

/** How the endpoint itself is doing. */
export interface Publication {
  condition: 'EndpointCreated' | 'CloudEndpointCreated'
  finding: ConditionValue
  /** The reason for Ready. */
  active: string
  /** ngrok's code, if it has refused the endpoint. */
  code?: string
}

function policyFinding({ problem, rules }: ResolvedPolicy, { finding, code }: Publication): ConditionValue | undefined {
  if (problem) return unmet('TrafficPolicyError', problem)
  if (!rules) return undefined
  if (blamesPolicy(code)) return bad('TrafficPolicyError', finding.message)
  return good('TrafficPolicyApplied', "The traffic policy is part of the endpoint's configuration")
}

/** The part of a report that both kinds share. Ready repeats the first condition that is false, unless a field is unknown. */
export function endpointReport(
  object: Endpoint,
  { domain, policy, unread }: Inputs,
  publication: Publication,
  now: number,
) {
  const findings = {
    DomainReady: domain.finding,
    TrafficPolicyApplied: policyFinding(policy, publication),
    [publication.condition]: publication.finding,
  }
  const Ready =
    (unread.find(isError) && publication.finding) ??
    Object.values(findings).find((finding) => finding?.ok === false) ??
    good(publication.active, 'The endpoint is online')
  const problems = [domain.problem, policy.problem].filter((problem) => problem !== undefined)
  return {
    object,
    status: { domainRef: domain.ref, ...statusWith(object, { ...findings, Ready }, now) },
    problems: [...unread, ...policy.warnings, ...problems],
  }
}

export const withheld = ({ message }: Problem): string => `This version is not published: ${message}`
