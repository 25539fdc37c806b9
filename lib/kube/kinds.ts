import type { Kind } from '../contract/index.ts'

export function kindOf(apiVersion: string, kind: string, resource: string, scope?: 'cluster'): Kind {
  const [version = '', group = ''] = apiVersion.split('/').reverse()
  return { group, version, kind, resource, namespaced: scope !== 'cluster' }
}

const RBAC = 'rbac.authorization.k8s.io/v1'

export const CONFIG_MAP = kindOf('v1', 'ConfigMap', 'configmaps')
export const EVENT = kindOf('v1', 'Event', 'events')
export const NAMESPACE = kindOf('v1', 'Namespace', 'namespaces', 'cluster')
export const POD = kindOf('v1', 'Pod', 'pods')
export const SECRET = kindOf('v1', 'Secret', 'secrets')
export const SERVICE = kindOf('v1', 'Service', 'services')
export const SERVICE_ACCOUNT = kindOf('v1', 'ServiceAccount', 'serviceaccounts')
export const DAEMON_SET = kindOf('apps/v1', 'DaemonSet', 'daemonsets')
export const DEPLOYMENT = kindOf('apps/v1', 'Deployment', 'deployments')
export const AUTOSCALER = kindOf('autoscaling/v2', 'HorizontalPodAutoscaler', 'horizontalpodautoscalers')
export const LEASE = kindOf('coordination.k8s.io/v1', 'Lease', 'leases')
export const ENDPOINT_SLICE = kindOf('discovery.k8s.io/v1', 'EndpointSlice', 'endpointslices')
export const INGRESS = kindOf('networking.k8s.io/v1', 'Ingress', 'ingresses')
export const INGRESS_CLASS = kindOf('networking.k8s.io/v1', 'IngressClass', 'ingressclasses', 'cluster')
export const DISRUPTION_BUDGET = kindOf('policy/v1', 'PodDisruptionBudget', 'poddisruptionbudgets')
export const CLUSTER_ROLE = kindOf(RBAC, 'ClusterRole', 'clusterroles', 'cluster')
export const CLUSTER_ROLE_BINDING = kindOf(RBAC, 'ClusterRoleBinding', 'clusterrolebindings', 'cluster')
export const ROLE = kindOf(RBAC, 'Role', 'roles')
export const ROLE_BINDING = kindOf(RBAC, 'RoleBinding', 'rolebindings')
export const CRD = kindOf('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'customresourcedefinitions', 'cluster')
