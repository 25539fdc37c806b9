import type { V1Container, V1Volume, V1VolumeMount } from '@kubernetes/client-node'
import { PID_FILE } from '../nginx/config.ts'
import { readinessOf, workloadOf, type ProxySpec } from '../proxy-schema.ts'
import type { Settings } from '../settings.ts'
import type { Port } from '../site.ts'
import { portName, type Family } from './family.ts'

/** On the pod template: the hash of everything that nginx reads as it starts. */
export const CONTENT_ANNOTATION = 'gatehouse.dev/content'

/** Serves on while Services and load balancers learn that the pod is going, then finishes what is in flight. */
const DRAIN = `sleep 5; kill -s QUIT "$(cat ${PID_FILE})"; while [ -e ${PID_FILE} ]; do sleep 1; done`

const SECURITY_CONTEXT = {
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  readOnlyRootFilesystem: true,
  runAsGroup: 1001,
  runAsUser: 101,
  seccompProfile: { type: 'RuntimeDefault' },
}

/** The part of a pod that depends on how its configuration reaches it. Sidecars run nginx's image. */
export interface Runtime {
  nginx: Omit<V1Container, 'name'>
  sidecars: object[]
  volumes: V1Volume[]
}

export interface PodParts {
  image: string
  /** Those to declare. */
  ports: Port[]
  runtime: Runtime
  volumes: V1Volume[]
  mounts: V1VolumeMount[]
  pullSecrets: string[]
  content: string
}

export function imageOf(proxy: ProxySpec, { image }: Settings): Settings['image'] {
  const { repository = image.repository, tag = image.tag } = workloadOf(proxy).container?.image ?? {}
  return { repository, tag }
}

export const hostPortFor = (proxy: ProxySpec, port: number): number | undefined =>
  workloadOf(proxy).container?.hostPorts?.find(({ containerPort }) => containerPort === port)?.port

function containers(proxy: ProxySpec, { image, ports, mounts, runtime }: PodParts): object[] {
  const { container: options = {} } = workloadOf(proxy)
  const { port, path, initialDelaySeconds } = readinessOf(proxy)
  const common = {
    image,
    imagePullPolicy: options.image?.pullPolicy ?? 'IfNotPresent',
    securityContext: SECURITY_CONTEXT,
  }
  const declared = ports.map((it) => ({
    name: portName(it),
    containerPort: it.port,
    protocol: it.protocol,
    hostPort: hostPortFor(proxy, it.port),
  }))
  const nginx = {
    name: 'nginx',
    ...common,
    ...runtime.nginx,
    ports: declared.length > 0 ? declared : undefined,
    readinessProbe: { httpGet: { path, port }, initialDelaySeconds, periodSeconds: 3 },
    lifecycle: { preStop: { exec: { command: ['/bin/sh', '-c', DRAIN] } }, ...options.lifecycle },
    resources: options.resources,
    volumeMounts: [
      ...(runtime.nginx.volumeMounts ?? []),
      ...mounts,
      { name: 'tmp', mountPath: '/tmp' },
      ...(options.volumeMounts ?? []),
    ],
  }
  return [nginx, ...runtime.sidecars.map((sidecar) => ({ ...common, ...sidecar }))]
}

export function podTemplate(family: Family, proxy: ProxySpec, parts: PodParts): object {
  const { volumes = [], ...placement } = workloadOf(proxy).pod ?? {}
  return {
    metadata: { labels: family.labels, annotations: { ...family.annotations, [CONTENT_ANNOTATION]: parts.content } },
    spec: {
      ...placement,
      serviceAccountName: family.name,
      automountServiceAccountToken: false,
      imagePullSecrets: parts.pullSecrets.length > 0 ? parts.pullSecrets.map((name) => ({ name })) : undefined,
      securityContext: {
        fsGroup: 1001,
        runAsNonRoot: true,
        sysctls: [{ name: 'net.ipv4.ip_unprivileged_port_start', value: '0' }],
      },
      containers: containers(proxy, parts),
      volumes: [...parts.runtime.volumes, ...parts.volumes, { name: 'tmp', emptyDir: {} }, ...volumes],
    },
  }
}
