import type { Desired, KubeEvent, Reader, View } from '../../contract/index.ts'
import { warning } from '../../support/conditions.ts'
import type { CloudEndpoint, TrafficPolicy } from './crds.ts'
import { POLICY } from './kinds.ts'
import type { Place } from './routing.ts'
import { bad, good, Misconfigured, statusWith, type Finding } from './verdicts.ts'

const LEGACY_PHASES = ['inbound', 'outbound']
const PHASES = ['on_tcp_connect', 'on_http_request', 'on_http_response', ...LEGACY_PHASES]

type Rules = Record<string, unknown>
type PolicyFields = Pick<NonNullable<CloudEndpoint['spec']>, 'trafficPolicy' | 'trafficPolicyName'>

export interface ResolvedPolicy {
  /** `none`, `inline`, or the name of the NgrokTrafficPolicy. */
  source: string
  rules?: Rules
  /** With it the endpoint must be neither published nor changed: the policy may be its only authentication. */
  problem?: Misconfigured
  notices: KubeEvent[]
}

/** Only the outline is checked. Which actions exist is for ngrok to say. */
function judge(rules: Rules | undefined, field: string): Finding {
  const unparsable = (problem: string) => bad('TrafficPolicyParseFailed', problem)
  if (!rules) return unparsable(`${field} is missing`)
  const broken = PHASES.find((phase) => !Array.isArray(rules[phase] ?? []))
  if (broken) return unparsable(`${field}.${broken} must be a list of rules`)
  if (LEGACY_PHASES.some((phase) => phase in rules))
    return good(
      'LegacyPolicyFormat',
      `inbound and outbound in ${field} are deprecated: name the phase, as in on_http_request`,
    )
  if ('enabled' in rules) return good('EnabledFieldDeprecated', `${field}.enabled is deprecated: remove it`)
  return good('TrafficPolicyValid', 'The traffic policy is well formed')
}

function noticesFor({ ok, reason, message }: Finding): KubeEvent[] {
  if (reason === 'TrafficPolicyValid') return []
  return [warning(ok ? 'PolicyDeprecation' : reason, message)]
}

export async function desirePolicy({ kube, now }: View, { namespace, name }: Place): Promise<Desired> {
  const object = await kube.get<TrafficPolicy>(POLICY, namespace, name)
  if (!object) return { resources: [] }
  const finding = judge(object.spec?.policy, 'spec.policy')
  const status = statusWith(object, { Ready: finding, Valid: finding }, now)
  return { resources: [], report: () => [{ kind: POLICY, object, status, notices: noticesFor(finding) }] }
}

const refused = (source: string, message: string, reason?: string): ResolvedPolicy => ({
  source,
  problem: new Misconfigured(message, reason),
  notices: [],
})

function written(rules: Rules, field: string): ResolvedPolicy {
  const finding = judge(rules, field)
  if (!finding.ok) return refused('inline', finding.message, finding.reason)
  return { source: 'inline', rules, notices: noticesFor(finding) }
}

async function referenced(kube: Reader, { namespace, name }: Place, field: string): Promise<ResolvedPolicy> {
  const object = await kube.get<TrafficPolicy>(POLICY, namespace, name)
  const which = `${field}: the NgrokTrafficPolicy ${namespace}/${name}`
  if (!object) return refused(name, `${which} does not exist`, 'TrafficPolicyNotFound')
  const { ok, reason, message } = judge(object.spec?.policy, 'its spec.policy')
  if (!ok) return refused(name, `${which} is invalid: ${message}`, reason)
  return { source: name, rules: object.spec?.policy, notices: [] }
}

async function firstOf(kube: Reader, namespace: string, spec: PolicyFields): Promise<ResolvedPolicy> {
  const { inline, targetRef, policy } = spec.trafficPolicy ?? {}
  const { trafficPolicyName: name } = spec
  if (inline && targetRef)
    return refused('inline', 'spec.trafficPolicy has both inline and targetRef, and may have only one')
  if (inline) return written(inline, 'spec.trafficPolicy.inline')
  if (targetRef) return referenced(kube, { namespace, name: targetRef.name }, 'spec.trafficPolicy.targetRef')
  if (policy) return written(policy, 'spec.trafficPolicy.policy')
  if (name) return referenced(kube, { namespace, name }, 'spec.trafficPolicyName')
  // What is left of a policy whose field was misspelt, and pruned.
  if (spec.trafficPolicy) return refused('none', 'spec.trafficPolicy has neither inline nor targetRef, and needs one')
  return { source: 'none', notices: [] }
}

export async function resolvePolicy(kube: Reader, namespace: string, spec: PolicyFields): Promise<ResolvedPolicy> {
  const resolved = await firstOf(kube, namespace, spec)
  const deprecated = [
    spec.trafficPolicy?.policy && 'spec.trafficPolicy.policy is deprecated: use spec.trafficPolicy.inline',
    spec.trafficPolicyName && 'spec.trafficPolicyName is deprecated: use spec.trafficPolicy.targetRef',
  ].flatMap((message) => (message ? [warning('DeprecatedField', message)] : []))
  return { ...resolved, notices: [...resolved.notices, ...deprecated] }
}
