import { isTerminating, type Context, type Tagged, type Reader } from '../../contract/index.ts'
import { DEPLOYMENT, SECRET } from '../../kube/kinds.ts'
import { KEY_ANNOTATION, keptObject } from '../../kube/object-driver.ts'
import type { Deployment } from '../../kube/objects.ts'
import { unique } from '../../support/collections.ts'
import { AGENT_LABELS, workloadName } from './agent-workload.ts'
import { AGENT } from './kinds.ts'
import { keyFor, objectOf } from './routing.ts'

// Agents that would otherwise stay online for ever when their object goes while the table has no record of them.

/** An owner reference cannot cross namespaces, so Kubernetes does not collect an agent whose endpoint has gone. */
export async function keysOfAgents(kube: Reader, namespace: string): Promise<string[]> {
  const agents = await kube.list(DEPLOYMENT, { namespace, labels: AGENT_LABELS })
  const owners = agents.map(({ metadata }) => objectOf(metadata.annotations?.[KEY_ANNOTATION] ?? ''))
  return owners.filter(({ kind }) => kind === AGENT).map((place) => keyFor(AGENT, place))
}

export async function orphanedAgent({ kube, key }: Context, namespace: string): Promise<Tagged[]> {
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
