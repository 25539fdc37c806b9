import type { V1ClusterRole } from '@kubernetes/client-node'
import type { AccessRule, KubeObject, Resource } from '../../contract/index.ts'
import { allow, READ } from '../../kube/access.ts'
import { CLUSTER_ROLE } from '../../kube/kinds.ts'
import { objectResource } from '../../kube/object-driver.ts'
import type { Stored } from '../../kube/objects.ts'
import { DEFINITIONS, ROUTING } from './image-crds.ts'
import { isManagedElsewhere } from './ownership.ts'
import type { Settings } from './settings.ts'

/** The name of both the ClusterRole and its binding. */
export const SHARED_ROLE = 'nginx-ingress-role'

const rule = (group: string, resources: string[], verbs: string[]): AccessRule => ({
  apiGroups: [group],
  resources,
  verbs,
})

const RULES = [
  // Images before 3.0 watch Endpoints, and later ones EndpointSlices.
  rule('', ['secrets', 'services', 'namespaces', 'endpoints'], READ),
  rule('discovery.k8s.io', ['endpointslices'], READ),
  rule('', ['configmaps'], [...READ, 'create', 'update']),
  // The image reads its own pod at the start, and labels it.
  rule('', ['pods'], [...READ, 'update']),
  rule('', ['nodes'], ['list']),
  rule('', ['events'], ['create', 'patch', 'list']),
  rule('coordination.k8s.io', ['leases'], [...READ, 'create', 'update']),
  rule('apps', ['replicasets', 'daemonsets', 'statefulsets'], ['get']),
  rule('networking.k8s.io', ['ingresses'], READ),
  rule('networking.k8s.io', ['ingresses/status'], ['update']),
  rule('networking.k8s.io', ['ingressclasses'], ['get', 'list']),
  rule('cis.f5.com', ['ingresslinks'], READ),
  ...DEFINITIONS.map(({ kind }) => allow(READ, kind)),
  ...ROUTING.map(({ kind }) => allow(['update'], kind, { subresource: 'status' })),
]

const ZONE_SYNC = rule('', ['services'], ['create', 'update', 'patch', 'delete'])

/** The operator put no owner tag on its role. It is known by being about Ingresses, and about nothing that ours is not. */
export function isOperatorsRole(live: KubeObject): boolean {
  const { rules, aggregationRule } = live as Stored<V1ClusterRole>
  const known = RULES.flatMap(({ resources }) => resources)
  const named = (rules ?? []).flatMap(({ resources = ['*'] }) => resources)
  const isKnown = (resource: string) => known.includes(resource.replace(/\/status$/, ''))
  return !isManagedElsewhere(live) && !aggregationRule && named.includes('ingresses') && named.every(isKnown)
}

export function roleResource({ zoneSync }: Settings): Resource {
  const manifest = { metadata: { name: SHARED_ROLE }, rules: zoneSync ? [...RULES, ZONE_SYNC] : RULES }
  return objectResource(CLUSTER_ROLE, manifest, { adopt: isOperatorsRole, removal: 'retain' })
}
