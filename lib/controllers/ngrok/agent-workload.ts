import { MANAGER, type KubeObject, type ObjectRef, type Place, type Resource } from '../../contract/index.ts'
import { DEPLOYMENT, SECRET } from '../../kube/kinds.ts'
import { objectId, objectResource, type Manifest } from '../../kube/object-driver.ts'
import { isRolledOut, restrictedTo, secretData, type Deployment } from '../../kube/objects.ts'
import { availabilityOf } from '../../kube/workload-link.ts'
import { digest } from '../../support/hash.ts'
import { AGENT_FILE, WEB_PORT, type AgentConfig } from './agent-config.ts'
import type { Settings } from './settings.ts'
import { SIDECAR_DIRECTORY, SIDECAR_FILES } from './sidecar.ts'

const AGENT_DIRECTORY = '/etc/ngrok'

/** On a pod: the name under which ngrok lists its endpoint. It holds the configuration's hash, so it rolls the pod. */
export const ENTRY_ANNOTATION = 'gatehouse.dev/ngrok-endpoint'

export const AGENT_LABELS = { 'app.kubernetes.io/name': 'ngrok-agent', 'app.kubernetes.io/managed-by': MANAGER }

const RESTRICTED = restrictedTo(1000)

export function workloadName({ namespace, name }: Place): string {
  const stem = `ngrok-${namespace}-${name}`.replaceAll('.', '-').slice(0, 43)
  return `${stem}-${digest([namespace, name], 8)}`
}

export const podSelector = (workload: string) => ({ ...AGENT_LABELS, 'app.kubernetes.io/instance': workload })

export interface Workload {
  namespace: string
  name: string
  config: AgentConfig
  options: Settings['agent']
}

/** Each version has a Secret of its own, so that a serving pod still starts when its successor does not. */
export const secretName = ({ name, config }: Workload): string => `${name}-${config.hash}`

/** The sidecar sees its own files, and not the one with the authtoken. */
function containers(workload: Workload): { containers: object[]; volumes: object[] } {
  const { config, options } = workload
  const { resources, securityContext = RESTRICTED } = options
  const common = { resources, securityContext, terminationMessagePolicy: 'FallbackToLogsOnError' }
  const volume = (name: string, keys: string[]) => ({
    name,
    secret: { secretName: secretName(workload), items: keys.map((key) => ({ key, path: key })) },
  })
  const probe = ['wget', '-q', '-O', '/dev/null', `http://127.0.0.1:${WEB_PORT}/api/endpoints/${config.entry}`]
  const agent = {
    name: 'agent',
    image: options.image,
    env: [{ name: 'NGROK_CONFIG', value: `${AGENT_DIRECTORY}/${AGENT_FILE}` }],
    readinessProbe: { exec: { command: probe }, periodSeconds: 5, timeoutSeconds: 3 },
    volumeMounts: [
      { name: 'agent', mountPath: AGENT_DIRECTORY, readOnly: true },
      { name: 'agent-state', mountPath: '/var/lib/ngrok' },
    ],
    ...common,
  }
  const volumes = [volume('agent', [AGENT_FILE]), { name: 'agent-state', emptyDir: {} }]
  if (!(SIDECAR_FILES.config in config.files)) return { containers: [agent], volumes }

  const sidecar = {
    name: 'client-certificate',
    image: options.sidecarImage,
    command: ['nginx', '-e', 'stderr', '-c', `${SIDECAR_DIRECTORY}/${SIDECAR_FILES.config}`, '-g', 'daemon off;'],
    volumeMounts: [
      { name: 'sidecar', mountPath: SIDECAR_DIRECTORY, readOnly: true },
      { name: 'sidecar-state', mountPath: '/tmp' },
    ],
    ...common,
  }
  return {
    containers: [agent, sidecar],
    volumes: [...volumes, volume('sidecar', Object.values(SIDECAR_FILES)), { name: 'sidecar-state', emptyDir: {} }],
  }
}

function deployment(workload: Workload): Manifest {
  const { namespace, name, config, options } = workload
  const { imagePullSecrets, nodeSelector, tolerations, affinity, priorityClassName } = options
  const labels = podSelector(name)
  const overlapping = options.pooling && options.strategy === 'RollingUpdate'
  return {
    metadata: { namespace, name, labels },
    spec: {
      selector: { matchLabels: labels },
      strategy: overlapping
        ? { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } }
        : { type: 'Recreate' },
      template: {
        metadata: {
          labels: { ...options.podLabels, ...labels },
          annotations: { ...options.podAnnotations, [ENTRY_ANNOTATION]: config.entry },
        },
        spec: {
          automountServiceAccountToken: false,
          // The image's script reads variables that begin with NGROK_, which a Service named ngrok would set.
          enableServiceLinks: false,
          ...containers(workload),
          ...{ imagePullSecrets, nodeSelector, tolerations, affinity, priorityClassName },
        },
      },
    },
  }
}

const outputsOf = (live: KubeObject) => ({
  ...availabilityOf(live),
  entry: (live as Deployment).spec?.template.metadata?.annotations?.[ENTRY_ANNOTATION],
})

export function workloadResources(
  workload: Workload,
  { owner, hosts, needs }: { owner: ObjectRef; hosts: string[]; needs: string[] },
): Resource[] {
  const { namespace, name, config } = workload
  const metadata = { namespace, name: secretName(workload), labels: podSelector(name) }
  return [
    objectResource(SECRET, { metadata, data: secretData(config.files) }, { owner }),
    objectResource(DEPLOYMENT, deployment(workload), {
      owner,
      hosts,
      needs: [...needs, objectId(SECRET, namespace, metadata.name)],
      ready: isRolledOut,
      outputs: outputsOf,
    }),
  ]
}
