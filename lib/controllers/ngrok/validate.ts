import { isOfKind, type KubeObject, type Problem } from '../../contract/index.ts'
import { checkAgentSpec, unusedCertificates } from './agent-config.ts'
import { checkSharing } from './certificates.ts'
import type { AgentEndpoint, CloudEndpoint, Domain, TrafficPolicy } from './crds.ts'
import { reservable } from './domain.ts'
import { endpointOrigin, type Endpoint } from './endpoint-domain.ts'
import { AGENT, CLOUD, DOMAIN, POLICY } from './kinds.ts'
import { parsePolicy, policyProblem } from './policy.ts'
import { problemFrom } from './problems.ts'
import type { Settings } from './settings.ts'

function agentProblems(object: AgentEndpoint, { sharedSecretNamespaces }: Settings): Problem[] {
  try {
    if (object.spec) checkSharing(object.metadata.namespace ?? '', object.spec, sharedSecretNamespaces)
    checkAgentSpec(object.spec)
    return unusedCertificates(object)
  } catch (error) {
    return [problemFrom(object, error)]
  }
}

function endpointProblems(object: Endpoint): Problem[] {
  const origin = endpointOrigin(object)
  const { problem, warnings } = parsePolicy(object)
  return [...('code' in origin ? [origin] : []), ...(problem ? [problem] : []), ...warnings]
}

export function validate(object: KubeObject, settings: Settings): Problem[] {
  if (isOfKind(object, CLOUD)) return endpointProblems(object as CloudEndpoint)
  if (isOfKind(object, AGENT))
    return [...endpointProblems(object as AgentEndpoint), ...agentProblems(object as AgentEndpoint, settings)]
  if (isOfKind(object, POLICY)) return [policyProblem(object as TrafficPolicy) ?? []].flat()
  const host = isOfKind(object, DOMAIN) && reservable(object as Domain)
  return typeof host === 'object' ? [host] : []
}
