import { z } from 'zod'
import type { DesiredState, KubeObject, Place, Problem, Reader, View } from '../../contract/index.ts'
import { same } from '../../support/hash.ts'
import { misfits } from '../../support/fields.ts'
import { good, statusWith } from './conditions.ts'
import { policySpec, type CloudEndpoint, type TrafficPolicy } from './crds.ts'
import { CLOUD, POLICY } from './kinds.ts'
import { ngrokProblem, type NgrokProblemCode } from './problems.ts'
import { provenanceOf } from './provenance.ts'

const LEGACY_PHASES = ['inbound', 'outbound']
const PHASES = ['on_tcp_connect', 'on_http_request', 'on_http_response', ...LEGACY_PHASES]

const action = z.object({ type: z.string(), config: z.unknown() })
const rule = z.object({ name: z.unknown(), expressions: z.array(z.unknown()), actions: z.array(action) })
const outline = z.object({ ...Object.fromEntries(PHASES.map((phase) => [phase, z.array(rule)])), enabled: z.unknown() })

type Rules = Record<string, unknown>
type WithPolicy = KubeObject & {
  spec?: Pick<NonNullable<CloudEndpoint['spec']>, 'trafficPolicy' | 'trafficPolicyName'>
}

export interface ResolvedPolicy {
  /** `none`, `inline`, or the name of the NgrokTrafficPolicy. */
  source: string
  rules?: Rules
  /** With it the endpoint must be neither published nor changed: the policy may be its only authentication. */
  problem?: Problem
  warnings: Problem[]
}

/** Only the outline is checked. Which actions exist is for ngrok to say. */
function check(object: KubeObject, rules: Rules | undefined, field: string): Problem | undefined {
  const problem = (code: NgrokProblemCode, message: string) => ngrokProblem(code, object, message, { field })
  if (!rules) return problem('TrafficPolicyParseFailed', `${field} is missing`)
  const broken = PHASES.find((phase) => !Array.isArray(rules[phase] ?? []))
  if (broken) return problem('TrafficPolicyParseFailed', `${field}.${broken} must be a list of rules`)
  const [misfit] = misfits(outline, rules, field)
  if (misfit) return ngrokProblem('TrafficPolicyParseFailed', object, misfit.message, { field: misfit.field })
  if (LEGACY_PHASES.some((phase) => phase in rules))
    return problem(
      'LegacyPolicyFormat',
      `inbound and outbound in ${field} are deprecated: name the phase, as in on_http_request`,
    )
  return 'enabled' in rules ? problem('EnabledFieldDeprecated', `${field}.enabled is deprecated: remove it`) : undefined
}

export function policyProblem(object: TrafficPolicy): Problem | undefined {
  const [misfit] = misfits(policySpec, object.spec, 'spec')
  if (misfit) return ngrokProblem('TrafficPolicyParseFailed', object, misfit.message, { field: misfit.field })
  return check(object, object.spec?.policy, 'spec.policy')
}

export async function policyState({ kube, now }: View, { namespace, name }: Place): Promise<DesiredState> {
  const object = await kube.get<TrafficPolicy>(POLICY, namespace, name)
  if (!object) return { resources: [] }
  const problem = policyProblem(object)
  const finding = problem
    ? { ok: problem.severity !== 'error', reason: problem.code, message: problem.message }
    : good('TrafficPolicyValid', 'The traffic policy is well formed')
  const status = statusWith(object, { Ready: finding, Valid: finding }, now)
  return { resources: [], report: () => [{ kind: POLICY, object, status, problems: problem ? [problem] : [] }] }
}

/** `referredBy` is the field that names an NgrokTrafficPolicy, which has yet to be read. */
type ParsedPolicy = ResolvedPolicy & { referredBy?: string }

function firstPolicyOf(object: WithPolicy): ParsedPolicy {
  const { trafficPolicy, trafficPolicyName: name } = object.spec ?? {}
  const { inline, targetRef, policy } = trafficPolicy ?? {}
  function ambiguous(source: string, why: string): ParsedPolicy {
    const field = 'spec.trafficPolicy'
    return {
      source,
      problem: ngrokProblem('AmbiguousTrafficPolicy', object, `${field} ${why}`, { field }),
      warnings: [],
    }
  }
  function written(rules: Rules, field: string): ParsedPolicy {
    const problem = check(object, rules, field)
    if (problem?.severity === 'error') return { source: 'inline', problem, warnings: [] }
    return { source: 'inline', rules, warnings: problem ? [problem] : [] }
  }

  if (inline && targetRef) return ambiguous('inline', 'has both inline and targetRef, and may have only one')
  if (inline) return written(inline, 'spec.trafficPolicy.inline')
  if (targetRef) return { source: targetRef.name, referredBy: 'spec.trafficPolicy.targetRef', warnings: [] }
  if (policy) return written(policy, 'spec.trafficPolicy.policy')
  if (name) return { source: name, referredBy: 'spec.trafficPolicyName', warnings: [] }
  // What is left of a policy whose field was misspelt, and pruned.
  if (trafficPolicy) return ambiguous('none', 'has neither inline nor targetRef, and needs one')
  if (object.kind !== CLOUD.kind) return { source: 'none', warnings: [] }
  const field = 'spec.trafficPolicy'
  const message = `${field} is missing: ngrok requires a cloud endpoint to have a traffic policy that ends in an action such as forward-internal or custom-response`
  return { source: 'none', problem: ngrokProblem('TrafficPolicyRequired', object, message, { field }), warnings: [] }
}

/** The deprecated fields give way to the others, as they do with the operator. */
function overruled(object: WithPolicy): Problem[] {
  const { inline, targetRef, policy } = object.spec?.trafficPolicy ?? {}
  const name = object.spec?.trafficPolicyName
  const used = inline ?? targetRef?.name ?? policy ?? name
  return Object.entries({ 'spec.trafficPolicy.policy': policy, 'spec.trafficPolicyName': name })
    .filter(([, written]) => written && !same(written, used))
    .map(([field]) =>
      ngrokProblem('FieldIgnored', object, `${field} is ignored, because another field names a policy`, { field }),
    )
}

/** All that an endpoint says about its policy by itself. */
export function parsePolicy(object: WithPolicy): ParsedPolicy {
  const parsed = firstPolicyOf(object)
  const deprecated = (used: unknown, field: string, successor: string) =>
    used ? [ngrokProblem('DeprecatedField', object, `${field} is deprecated: use ${successor}`, { field })] : []
  // A generated endpoint has the field for the sake of the 0.21 CRD, and its user cannot change that.
  const olderField = object.spec?.trafficPolicy?.policy && !provenanceOf(object)
  const warnings = [
    ...parsed.warnings,
    ...overruled(object),
    ...deprecated(olderField, 'spec.trafficPolicy.policy', 'spec.trafficPolicy.inline'),
    ...deprecated(object.spec?.trafficPolicyName, 'spec.trafficPolicyName', 'spec.trafficPolicy.targetRef'),
  ]
  return { ...parsed, warnings }
}

export interface UnusablePolicy {
  code: 'TrafficPolicyNotFound' | 'TrafficPolicyParseFailed'
  message: string
}

export async function readPolicy(
  kube: Reader,
  { metadata: { namespace = '' } }: KubeObject,
  name: string,
): Promise<{ rules?: Rules } | UnusablePolicy> {
  const named = `the NgrokTrafficPolicy ${namespace}/${name}`
  const policy = await kube.get<TrafficPolicy>(POLICY, namespace, name)
  if (!policy) return { code: 'TrafficPolicyNotFound', message: `${named} does not exist` }
  const problem = policyProblem(policy)
  if (problem?.severity !== 'error') return { rules: policy.spec?.policy }
  return { code: 'TrafficPolicyParseFailed', message: `${named} is invalid: its ${problem.message}` }
}

export async function resolvePolicy(kube: Reader, object: WithPolicy): Promise<ResolvedPolicy> {
  const { referredBy: field, ...parsed } = parsePolicy(object)
  if (!field) return parsed
  const policy = await readPolicy(kube, object, parsed.source)
  if (!('code' in policy)) return { ...parsed, ...policy }
  return { ...parsed, problem: ngrokProblem(policy.code, object, `${field}: ${policy.message}`, { field }) }
}
