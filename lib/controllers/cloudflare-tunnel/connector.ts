import {
  asFailure,
  Failure,
  type Context,
  type KubeObject,
  type Resource,
  type ResourceRecord,
  type View,
} from '../../contract/index.ts'
import { DEPLOYMENT, DISRUPTION_BUDGET, SECRET } from '../../kube/kinds.ts'
import { keptObject, objectId, objectResource, type Manifest } from '../../kube/object-driver.ts'
import { isRolledOut, restrictedTo, secretData, secretValue, type Secret } from '../../kube/objects.ts'
import { availabilityOf } from '../../kube/workload-link.ts'
import { TUNNEL, type TunnelOutputs, type Tunnels } from '../../providers/cloudflare/tunnel-driver.ts'
import { all } from '../../support/batches.ts'
import { digest } from '../../support/hash.ts'
import { counted } from '../../support/text.ts'
import type { Settings } from './settings.ts'
import { UNKNOWN } from './switchover.ts'

export const CONNECTOR = 'controlled-cloudflared-connector'
export const TOKEN_SECRET = 'controlled-cloudflared-token'
const CONNECTOR_LABEL = 'strrl.dev/cloudflare-tunnel-ingress-controller'
const TOKEN_KEY = 'tunnel-token'
const METRICS_PORT = 44483
const LABELS = { app: CONNECTOR, [CONNECTOR_LABEL]: CONNECTOR }

const RESTRICTED = restrictedTo(65532)

/** Only a preference, so that a cluster with one node, or a rollout's extra pod, is never stuck on it. */
const SPREAD = {
  maxSkew: 1,
  topologyKey: 'kubernetes.io/hostname',
  whenUnsatisfiable: 'ScheduleAnyway',
  labelSelector: { matchLabels: LABELS },
  // Otherwise the pods that a rollout is about to end count too, and the new ones can land together.
  matchLabelKeys: ['pod-template-hash'],
}

/** Without `replicas` an autoscaler may run several. */
const spreadFor = ({ topologySpreadConstraints, replicas = Infinity }: Settings['connector']) =>
  topologySpreadConstraints ?? (replicas > 1 ? [SPREAD] : undefined)

function deployment(namespace: string, tokenHash: string, options: Settings['connector']): Manifest {
  const { image, imagePullPolicy, resources, volumeMounts, probes, protocol, extraArgs } = options
  const { nodeSelector, tolerations, affinity, priorityClassName, volumes } = options
  const topologySpreadConstraints = spreadFor(options)
  const container = {
    name: CONNECTOR,
    image,
    imagePullPolicy,
    command: [
      'cloudflared',
      '--protocol',
      protocol,
      '--no-autoupdate',
      'tunnel',
      ...extraArgs,
      '--metrics',
      `0.0.0.0:${METRICS_PORT}`,
      'run',
    ],
    ports: [{ name: 'metrics', containerPort: METRICS_PORT, protocol: 'TCP' }],
    env: [{ name: 'TUNNEL_TOKEN', valueFrom: { secretKeyRef: { name: TOKEN_SECRET, key: TOKEN_KEY } } }],
    readinessProbe: probes.readiness ?? { httpGet: { path: '/ready', port: METRICS_PORT }, periodSeconds: 5 },
    livenessProbe: probes.liveness,
    startupProbe: probes.startup,
    securityContext: options.securityContext ?? RESTRICTED,
    resources,
    volumeMounts,
  }
  return {
    metadata: { namespace, name: CONNECTOR, labels: LABELS },
    spec: {
      replicas: options.replicas,
      selector: { matchLabels: LABELS },
      template: {
        metadata: {
          labels: { ...options.podLabels, ...LABELS },
          // The token is read at start, so a new one must replace the pods.
          annotations: { ...options.podAnnotations, 'strrl.dev/cloudflare-tunnel-token-secret-version': tokenHash },
        },
        spec: {
          automountServiceAccountToken: false,
          containers: [container],
          securityContext: options.podSecurityContext,
          ...{ nodeSelector, tolerations, affinity, topologySpreadConstraints, priorityClassName, volumes },
        },
      },
    },
  }
}

function disruptionBudget({ tunnel, namespace, options: { podDisruptionBudget } }: Connecting): Resource[] {
  if (!podDisruptionBudget?.enabled) return []
  const { minAvailable, maxUnavailable = 1 } = podDisruptionBudget
  const spec = {
    ...(minAvailable === undefined ? { maxUnavailable } : { minAvailable }),
    selector: { matchLabels: LABELS },
    // A pod that has not connected serves nobody, and should not hold up a drain.
    unhealthyPodEvictionPolicy: 'AlwaysAllow',
  }
  const metadata = { namespace, name: CONNECTOR, labels: LABELS }
  return [objectResource(DISRUPTION_BUDGET, { metadata, spec }, { needs: [tunnel.resourceId] })]
}

export interface Connecting {
  tunnels: Tunnels
  tunnel: Partial<TunnelOutputs> & { resourceId: string }
  namespace: string
  options: Settings['connector']
}

/** The table holds only the token's hash. While the Secret matches it, Cloudflare need not be asked. */
async function currentToken({ kube, context }: View, { tunnels, tunnel, namespace }: Connecting): Promise<string> {
  if (!tunnel.id) return UNKNOWN
  const stored = secretValue(await kube.get<Secret>(SECRET, namespace, TOKEN_SECRET), TOKEN_KEY)
  return stored && digest(stored) === tunnel.tokenHash ? stored : tunnels.token(context, tunnel.id)
}

/** The cloudflared Deployment and its token. If the token cannot be had, both stay as they are and `incomplete` says why. */
export async function connectorResources(
  view: View,
  connecting: Connecting,
): Promise<{ resources: Resource[]; incomplete?: string }> {
  const { tunnel, namespace, options } = connecting
  if (!options.enabled) return { resources: [] }
  const secret = { needs: [tunnel.resourceId] }
  const workload = { needs: [tunnel.resourceId, objectId(SECRET, namespace, TOKEN_SECRET)] }
  const [token] = await all([
    currentToken(view, connecting).catch(asFailure),
    // Its driver compares it in every pass. Read here, it costs no round trip of its own.
    view.kube.get(DEPLOYMENT, namespace, CONNECTOR).catch(() => undefined),
  ])
  if (token instanceof Failure) {
    const resources = [
      keptObject({ kind: SECRET, namespace, name: TOKEN_SECRET }, secret),
      keptObject({ kind: DEPLOYMENT, namespace, name: CONNECTOR }, workload),
      ...disruptionBudget(connecting),
    ]
    return { resources, incomplete: `The tunnel's token cannot be read: ${token.message}` }
  }
  const manifest = {
    metadata: { namespace, name: TOKEN_SECRET, labels: LABELS },
    data: secretData({ [TOKEN_KEY]: token }),
  }
  const isTheirs = (live: KubeObject) => live.metadata.labels?.[CONNECTOR_LABEL] === CONNECTOR
  const resources = [
    objectResource(SECRET, manifest, {
      ...secret,
      adopt: (live) => secretValue(live, TOKEN_KEY) !== undefined,
    }),
    objectResource(DEPLOYMENT, deployment(namespace, digest(token), options), {
      ...workload,
      adopt: isTheirs,
      ready: isRolledOut,
      outputs: availabilityOf,
    }),
    ...disruptionBudget(connecting),
  ]
  return { resources }
}

/** It asks Cloudflare alone, since the cluster may be out of reach. */
export async function signsOfLife(tunnels: Tunnels, records: ResourceRecord[], context: Context): Promise<string[]> {
  const signs = records.map(async ({ type, name, outputs: { id } }) => {
    const { length } = type === TUNNEL && typeof id === 'string' ? await tunnels.connectors(context, id) : []
    return length > 0 ? [`${counted(length, 'connector')} ${length === 1 ? 'is' : 'are'} on its tunnel ${name}`] : []
  })
  return (await all(signs)).flat()
}
