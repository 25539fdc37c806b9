import {
  idOf,
  isTerminating,
  KEEP,
  placeOf,
  refTo,
  type DesiredState,
  type Place,
  type Problem,
  type Records,
  type Resource,
  type ResourceRecord,
  type Step,
  type View,
} from '../../contract/index.ts'
import { DEPLOYMENT, SECRET } from '../../kube/kinds.ts'
import { addressFrom, OBJECT, objectId } from '../../kube/object-driver.ts'
import { AGENT_ENDPOINT, type AgentEndpointSpec } from '../../providers/ngrok/agent-endpoint-driver.ts'
import { withoutEchoes } from '../../providers/failures.ts'
import { pollInterval } from '../../support/backoff.ts'
import { MINUTE } from '../../support/time.ts'
import { later } from '../../support/upcoming.ts'
import { agentConfig, checkAgentSpec, type AgentConfig } from './agent-config.ts'
import { agentReporter, type Progress } from './agent-status.ts'
import { agentTrouble } from './agent-trouble.ts'
import { secretName, workloadName, workloadResources, type Workload } from './agent-workload.ts'
import { loadCertificates } from './certificates.ts'
import { agentEndpointChains } from './chains.ts'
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
import { provenanceOf, servedHosts } from './provenance.ts'
import { domainSteps, leftBehind, onceReserved } from './upcoming.ts'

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

const TYPES = [OBJECT, AGENT_ENDPOINT, DOMAIN_OBJECT]

/** An agent in another namespace is another resource, so the one that serves is held when `agent.namespace` is edited. */
function onlineName(records: Records, place: Place, deploymentId: string, agentNamespace: string): string {
  const known = records.ofType(AGENT_ENDPOINT)
  const own = known.find(({ needs }) => needs?.includes(deploymentId))
  return own?.name ?? (known.length > 0 ? `${placeOf(place)}#${agentNamespace}` : placeOf(place))
}

/** The agent's Secret and Deployment and, once its pod is available, the endpoint that ngrok should list. */
function agentResources(records: Records, object: AgentEndpoint, place: Place, { domain }: Inputs, workload: Workload) {
  const { namespace, name, config } = workload
  const placement = {
    owner: refTo(object),
    hosts: servedHosts(object) ?? (domain.origin?.host ? [domain.origin.host] : []),
  }
  const deploymentId = objectId(DEPLOYMENT, namespace, name)
  const deployment = records.get(deploymentId)
  const since = deployment?.outputs.entry === config.entry ? deployment.readyAt : undefined
  const online: Resource<AgentEndpointSpec> = {
    ...placement,
    type: AGENT_ENDPOINT,
    name: onlineName(records, place, deploymentId, namespace),
    needs: [deploymentId],
    spec: since === undefined ? KEEP : { entry: config.entry, since },
    removal: 'delete',
  }
  const objects = workloadResources(workload, { ...placement, needs: domain.resources.map(idOf) })
  const awaited = since === undefined && !records.get(idOf(online))?.origin
  const upcoming = awaited ? [later('create', online, "once the agent's pod is available")] : []
  return { objects, online, available: since !== undefined, upcoming }
}

/** A pod that keeps crashing changes nothing that we are told of. */
function nextLook({ records, now }: View, workload: Workload): number | undefined {
  const configuredAt = records.get(objectId(SECRET, workload.namespace, secretName(workload)))?.createdAt
  return configuredAt && now + pollInterval(configuredAt, now, MINUTE)
}

async function troubleOf({ kube }: View, workload: Workload, { settings, secrets }: Setup) {
  const authtoken = await secrets.read(settings.authtoken)
  return agentTrouble(kube, workload, (text) => withoutEchoes(secrets.redact(text), authtoken))
}

/** What serves, apart from an agent in another namespace: keeping that would lift its hold. */
function unchanged({ records }: View, { agentNamespace }: Setup): Resource[] {
  const moved = records.ofType(OBJECT).filter(({ name }) => addressFrom(name).namespace !== agentNamespace)
  const ids = new Set<string>(moved.map(idOf))
  const hasMoved = (record: ResourceRecord) => ids.has(idOf(record)) || record.needs?.some((id) => ids.has(id))
  return stillServing(recordsOf(records, TYPES).filter((record) => !hasMoved(record)))
}

export async function agentEndpointState(view: View, place: Place, setup: Setup): Promise<DesiredState> {
  const { kube, records, now } = view
  const object = await kube.get<AgentEndpoint>(AGENT, place.namespace, place.name)
  if (!object) return { resources: [] }
  if (isTerminating(object)) return leavingEndpoint(AGENT, object, OBJECT)

  const inputs = await inputsOf(view, object, setup)
  const { domain } = inputs
  const reserving = await domainSteps(view, domain, setup)
  const stateOf = (own: Resource[], progress: Progress, upcoming: Step[] = []): DesiredState => ({
    resources: [...domain.resources, ...own],
    subjects: [{ kind: AGENT, object, managed: true, derived: !!provenanceOf(object) }],
    upcoming: [...reserving, ...upcoming],
    report: agentReporter(object, inputs, progress, now),
    hosts: agentEndpointChains(object, inputs, progress),
  })
  const config = await configure(view, object, inputs, setup)
  if ('code' in config) return stateOf(unchanged(view, setup), { problem: config })

  const workload = { namespace: setup.agentNamespace, name: workloadName(place), config, options: setup.settings.agent }
  const { objects, online, available, upcoming } = agentResources(records, object, place, inputs, workload)
  const afterwards = [...upcoming, ...leftBehind(view, TYPES, [...domain.resources, ...objects, online])]
  if (mustWait(domain, records.ofType(OBJECT)))
    return stateOf(unchanged(view, setup), {}, [...onceReserved(view, objects), ...afterwards])

  const progress = { workload, available, trouble: await troubleOf(view, workload, setup) }
  return {
    ...stateOf([...objects, online], progress, afterwards),
    dueAt: available ? undefined : nextLook(view, workload),
  }
}
