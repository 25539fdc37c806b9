import { kindOf } from '../../kube/kinds.ts'

export const NGINX_INGRESS_CONTROLLER = kindOf(
  'k8s.nginx.org/v1alpha1',
  'NginxIngressController',
  'nginxingresscontrollers',
)

export const SCC = kindOf(
  'security.openshift.io/v1',
  'SecurityContextConstraints',
  'securitycontextconstraints',
  'cluster',
)
