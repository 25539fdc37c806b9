import type { V1Volume, V1VolumeMount } from '@kubernetes/client-node'
import { PID_FILE } from '../nginx/config.ts'
import { readinessOf, workloadOf, type ProxySpec } from '../proxy-schema.ts'
import type { Settings } from '../settings.ts'
import type { Port } from '../site.ts'
import { CONFIG_FILE } from './configuration.ts'
import { portName, type Family } from './family.ts'

/** On the pod template: the hash of everything that nginx reads as it starts. */
export const CONTENT_ANNOTATION = 'gatehouse.dev/content'

/** Serves on while Services and load balancers learn that the pod is going, then finishes what is in flight. */
const DRAIN = `sleep 5; kill -s QUIT "$(cat ${PID_FILE})"; while [ -e ${PID_FILE} ]; do sleep 1; done`

export interface PodParts {
  image: string
  ports: Port[]
  volumes: V1Volume[]
  mounts: V1VolumeMount[]
  pullSecrets: string[]
  content: string
}

export function imageOf(proxy: ProxySpec, { image }: Settings): Settings['image'] {
  const { repository = image.repository, tag = image.tag } = workloadOf(proxy).container?.image ?? {}
  return { repository, tag }
}

function container(proxy: ProxySpec, { image, ports, mounts }: PodParts): object {
  const { container: options = {} } = workloadOf(proxy)
  const { port, path, initialDelaySeconds } = readinessOf(proxy)
  return {
    name: 'nginx',
    image,
    imagePullPolicy: options.image?.pullPolicy ?? 'IfNotPresent',
    command: [options.debug ? 'nginx-debug' : 'nginx', '-e', 'stderr', '-c', CONFIG_FILE, '-g', 'daemon off;'],
    ports: ports.map(({ port: containerPort, protocol }) => ({
      name: portName({ port: containerPort, protocol }),
      containerPort,
      protocol,
      hostPort: options.hostPorts?.find((mapping) => mapping.containerPort === containerPort)?.port,
    })),
    readinessProbe: { httpGet: { path, port }, initialDelaySeconds, periodSeconds: 3 },
    lifecycle: { preStop: { exec: { command: ['/bin/sh', '-c', DRAIN] } }, ...options.lifecycle },
    resources: options.resources,
    securityContext: {
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
      readOnlyRootFilesystem: true,
      runAsGroup: 1001,
      runAsUser: 101,
      seccompProfile: { type: 'RuntimeDefault' },
    },
    volumeMounts: [...mounts, { name: 'tmp', mountPath: '/tmp' }, ...(options.volumeMounts ?? [])],
  }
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
      containers: [container(proxy, parts)],
      volumes: [...parts.volumes, { name: 'tmp', emptyDir: {} }, ...volumes],
    },
  }
}
