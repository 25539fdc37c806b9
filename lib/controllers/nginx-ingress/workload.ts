import type { V1Container, V1SecurityContext } from '@kubernetes/client-node'
import type { Kind } from '../../contract/index.ts'
import { DAEMON_SET, DEPLOYMENT } from '../../kube/kinds.ts'
import type { Instance, Spec } from './crd.ts'
import { argumentsFor, readyPort } from './flags.ts'
import { imageOf, isBefore } from './image.ts'
import { NGINX_USER } from './openshift.ts'

export const WORKLOADS = [DEPLOYMENT, DAEMON_SET]
export const PORTS = [
  { name: 'http', port: 80 },
  { name: 'https', port: 443 },
]

export const workloadKind = ({ type }: Spec): Kind => (type === 'deployment' ? DEPLOYMENT : DAEMON_SET)
export const otherWorkloadKind = ({ type }: Spec): Kind => (type === 'deployment' ? DAEMON_SET : DEPLOYMENT)

function securityContext(spec: Spec, openShift: boolean): V1SecurityContext {
  const common = { runAsUser: NGINX_USER, capabilities: { drop: ['ALL'], add: ['NET_BIND_SERVICE'] } }
  if (isBefore(spec, 3, 1)) return { ...common, allowPrivilegeEscalation: true }
  // The SCC lists no seccomp profile, and so admits no pod that names one.
  const seccompProfile = openShift ? undefined : { type: 'RuntimeDefault' }
  return { ...common, allowPrivilegeEscalation: false, runAsNonRoot: true, seccompProfile }
}

function container(instance: Instance, openShift: boolean): V1Container {
  const { object, spec } = instance
  const port = readyPort(spec)
  return {
    name: object.metadata.name,
    image: imageOf(spec),
    imagePullPolicy: spec.image.pullPolicy,
    args: argumentsFor(instance),
    ports: PORTS.map(({ name, port }) => ({ name, containerPort: port, protocol: 'TCP' })),
    env: [
      { name: 'POD_NAMESPACE', valueFrom: { fieldRef: { fieldPath: 'metadata.namespace' } } },
      { name: 'POD_NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
    ],
    readinessProbe: port ? { httpGet: { path: '/nginx-ready', port }, periodSeconds: 1 } : undefined,
    securityContext: securityContext(spec, openShift),
  }
}

/** The selector is the operator's, because it cannot be changed on a workload that is taken over. */
export function workloadSpec(instance: Instance, openShift: boolean): object {
  const { object, spec } = instance
  const labels = { app: object.metadata.name }
  return {
    // Without a number, the count is left to the cluster or an autoscaler.
    replicas: spec.type === 'deployment' ? (spec.replicas ?? undefined) : undefined,
    selector: { matchLabels: labels },
    template: {
      metadata: { labels },
      spec: { serviceAccountName: object.metadata.name, containers: [container(instance, openShift)] },
    },
  }
}
