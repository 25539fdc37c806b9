import {
  idOf,
  isTerminating,
  KEEP,
  placeOf,
  refTo,
  type DesiredState,
  type Problem,
  type Resource,
  type View,
} from '../../contract/index.ts'
import { DEPLOYMENT, SECRET } from '../../kube/kinds.ts'
import { OBJECT, objectId } from '../../kube/object-driver.ts'
import { AGENT_ENDPOINT, type AgentEndpointSpec } from '../../providers/ngrok/agent-endpoint-driver.ts'
import { withoutEchoes } from '../../providers/failures.ts'
import { pollInterval } from '../../support/backoff.ts'
import { MINUTE } from '../../support/time.ts'
import { agentConfig, checkAgentSpec, type AgentConfig } from './agent-config.ts'
import { agentReporter, type Progress } from './agent-status.ts'
import { agentTrouble } from './agent-trouble.ts'
import { secretName, workloadName, workloadResources, type Workload } from './agent-workload.ts'
import { loadCertificates } from './certificates.ts'
import type { AgentEndpoint } from './crds.ts'
import { DOMAIN_OBJECT } from './domain-object-driver.ts'
import {
  inputsOf,
  leavingEndpoint,
  mustWait,
  obstacleIn,
  recordsOf,
  stillServing,
  type Inputs,
  type Setup,
} from './endpoint.ts'
import { AGENT } from './kinds.ts'
import { problemFrom } from './problems.ts'
import type { Place } from './routing.ts'

async function configure(
  { kube }: View,
  object: AgentEndpoint,
  inputs: Inputs,
  { settings, secrets, agentNamespace }: Setup,
): Promise<AgentConfig | Problem> {
  const problem = obstacleIn(inputs)
  if (problem) return problem
  const {
    metadata: { uid, namespace = '' },
    spec,
  } = object
  try {
    checkAgentSpec(spec)
    const certificates = await loadCertificates(kube, namespace, spec, settings.sharedSecretNamespaces)
    const authtoken = await secrets.read(settings.authtoken)
    return agentConfig({
      ...{ uid, spec, certificates, authtoken },
      policy: inputs.policy.rules,
      pooling: settings.agent.pooling,
      serviceNamespace: namespace === agentNamespace ? undefined : namespace,
    })
  } catch (error) {
    return problemFrom(object, error)
  }
}

/** The agent's Secret and Deployment and, once its pod is available, the endpoint that ngrok should list. */
async function run(
  { kube, records, now }: View,
  object: AgentEndpoint,
  { domain }: Inputs,
  workload: Workload,
  { settings, secrets }: Setup,
): Promise<Pick<DesiredState, 'resources' | 'dueAt'> & { progress: Progress }> {
  const { namespace, name, config } = workload
  const placement = { owner: refTo(object), hosts: domain.origin?.host ? [domain.origin.host] : [] }
  const deploymentId = objectId(DEPLOYMENT, namespace, name)
  const deployment = records.get(deploymentId)
  const since = deployment?.outputs.entry === config.entry ? deployment.readyAt : undefined
  const online: Resource<AgentEndpointSpec> = {
    ...placement,
    type: AGENT_ENDPOINT,
    name: placeOf(object.metadata),
    needs: [deploymentId],
    spec: since === undefined ? KEEP : { entry: config.entry, since },
    removal: 'delete',
  }
  const authtoken = await secrets.read(settings.authtoken)
  const redact = (text: string) => withoutEchoes(secrets.redact(text), authtoken)
  // A pod that keeps crashing changes nothing that we are told of.
  const configuredAt = records.get(objectId(SECRET, namespace, secretName(workload)))?.createdAt ?? now
  return {
    resources: [...workloadResources(workload, { ...placement, needs: domain.resources.map(idOf) }), online],
    dueAt: since === undefined ? now + pollInterval(configuredAt, now, MINUTE) : undefined,
    progress: { workload, available: since !== undefined, trouble: await agentTrouble(kube, workload, redact) },
  }
}

export async function agentEndpointState(view: View, place: Place, setup: Setup): Promise<DesiredState> {
  const { kube, records, now } = view
  const object = await kube.get<AgentEndpoint>(AGENT, place.namespace, place.name)
  if (!object) return { resources: [] }
  if (isTerminating(object)) return leavingEndpoint(AGENT, object, OBJECT)

  const inputs = await inputsOf(view, object, setup)
  const { domain } = inputs
  const subjects = [{ kind: AGENT, object, managed: true }]
  const config = await configure(view, object, inputs, setup)
  if ('code' in config || mustWait(domain, records.ofType(OBJECT))) {
    const serving = stillServing(recordsOf(records, [OBJECT, AGENT_ENDPOINT, DOMAIN_OBJECT]))
    const progress = { problem: 'code' in config ? config : undefined }
    return {
      resources: [...domain.resources, ...serving],
      subjects,
      report: agentReporter(object, inputs, progress, now),
    }
  }

  const workload = { namespace: setup.agentNamespace, name: workloadName(place), config, options: setup.settings.agent }
  const { resources, dueAt, progress } = await run(view, object, inputs, workload, setup)
  return {
    resources: [...domain.resources, ...resources],
    subjects,
    dueAt,
    report: agentReporter(object, inputs, progress, now),
  }
}
