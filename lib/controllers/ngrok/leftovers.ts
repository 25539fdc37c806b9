import { isTerminating, type Context, type Marked, type Reader, type ResourceRecord } from '../../contract/index.ts'
import { DEPLOYMENT, SECRET } from '../../kube/kinds.ts'
import { KEY_ANNOTATION, keptObject } from '../../kube/object-driver.ts'
import type { Deployment } from '../../kube/objects.ts'
import { unique } from '../../support/collections.ts'
import { AGENT_LABELS, workloadName } from './agent-workload.ts'
import { cloudEndpointAt } from './cloud-endpoint.ts'
import type { CloudEndpoint } from './crds.ts'
import { AGENT, CLOUD } from './kinds.ts'
import { keyFor, objectOf } from './routing.ts'

// What would otherwise stay online for ever when its object goes while the table has no record of it.

/** An owner reference cannot cross namespaces, so Kubernetes does not collect an agent whose endpoint has gone. */
export async function keysOfAgents(kube: Reader, namespace: string): Promise<string[]> {
  const agents = await kube.list(DEPLOYMENT, { namespace, labels: AGENT_LABELS })
  const owners = agents.map(({ metadata }) => objectOf(metadata.annotations?.[KEY_ANNOTATION] ?? ''))
  return owners.filter(({ kind }) => kind === AGENT).map((place) => keyFor(AGENT, place))
}

export async function orphanedAgent({ kube, key }: Context, namespace: string): Promise<Marked[]> {
  const { kind, ...place } = objectOf(key)
  if (kind !== AGENT) return []
  const endpoint = await kube.get(AGENT, place.namespace, place.name)
  if (endpoint && !isTerminating(endpoint)) return []
  const deployment = await kube.get<Deployment>(DEPLOYMENT, namespace, workloadName(place))
  if (!deployment) return []
  const secrets = unique(
    deployment.spec?.template.spec?.volumes?.flatMap(({ secret }) => secret?.secretName ?? []) ?? [],
  )
  return [{ kind: DEPLOYMENT, name: deployment.metadata.name }, ...secrets.map((name) => ({ kind: SECRET, name }))].map(
    (at) => ({ name: keptObject({ ...at, namespace }).name, outputs: {}, owner: { kind: AGENT.kind, ...place } }),
  )
}

/** The endpoint in the status of a CloudEndpoint that was deleted before we had taken it over. */
export async function inheritedEndpoint(records: ResourceRecord[], { kube, key }: Context): Promise<Marked[]> {
  const { kind, namespace, name } = objectOf(key)
  if (kind !== CLOUD || records.length > 0) return []
  const object = await kube.get<CloudEndpoint>(CLOUD, namespace, name)
  if (!object?.status?.id || !isTerminating(object)) return []
  const { name: resourceName, owner, hosts } = cloudEndpointAt(object, object.spec?.url ?? '')
  return [{ name: resourceName, owner, hosts, outputs: { id: object.status.id } }]
}
