import { isOfKind, type KubeObject, type Problem } from '../../contract/index.ts'
import { agentWarnings, checkAgentSpec } from './agent-config.ts'
import { checkSharing } from './certificates.ts'
import type { AgentEndpoint, Domain, TrafficPolicy } from './crds.ts'
import { reservable } from './domain.ts'
import { endpointOrigin, type Endpoint } from './endpoint-domain.ts'
import { AGENT, CLOUD, DOMAIN, POLICY } from './kinds.ts'
import { parsePolicy, policyProblem } from './policy.ts'
import { isError, problemFrom } from './problems.ts'
import type { Settings } from './settings.ts'
import { validateSource } from './translation/index.ts'
import { unreadInDomain, unreadInEndpoint } from './unread.ts'

function agentProblems(object: AgentEndpoint, { sharedSecretNamespaces }: Settings): Problem[] {
  try {
    if (object.spec) checkSharing(object.metadata.namespace ?? '', object.spec, sharedSecretNamespaces)
    checkAgentSpec(object.spec)
    return agentWarnings(object)
  } catch (error) {
    return [problemFrom(object, error)]
  }
}

function endpointProblems(object: Endpoint, settings: Settings): Problem[] {
  const unread = unreadInEndpoint(object)
  // The other checks rely on the fields being what they should be.
  if (unread.some(isError)) return unread
  const origin = endpointOrigin(object)
  const { problem, warnings } = parsePolicy(object)
  return [
    ...unread,
    ...('code' in origin ? [origin] : []),
    ...(problem ? [problem] : []),
    ...warnings,
    ...(isOfKind(object, AGENT) ? agentProblems(object as AgentEndpoint, settings) : []),
  ]
}

function domainProblems(object: Domain): Problem[] {
  const host = reservable(object)
  return [...(typeof host === 'string' ? [] : [host]), ...unreadInDomain(object)]
}

export function validate(object: KubeObject, settings: Settings): Problem[] {
  if (isOfKind(object, CLOUD) || isOfKind(object, AGENT)) return endpointProblems(object as Endpoint, settings)
  if (isOfKind(object, POLICY)) return [policyProblem(object as TrafficPolicy) ?? []].flat()
  if (isOfKind(object, DOMAIN)) return domainProblems(object as Domain)
  return settings.ingress ? validateSource(object, settings.ingress) : []
}
