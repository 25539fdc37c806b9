import type { V1ConfigMap } from '@kubernetes/client-node'
import { idOf, placeOf, refTo, type Kind, type Resource } from '../../contract/index.ts'
import { childResource } from '../../kube/children.ts'
import { entriesDriver, entriesType } from '../../kube/entries-driver.ts'
import { CONFIG_MAP, SERVICE, SERVICE_ACCOUNT } from '../../kube/kinds.ts'
import { isRolledOut, type Stored } from '../../kube/objects.ts'
import { certificateResource } from './certificate.ts'
import type { Instance } from './crd.ts'
import { PORTS, workloadKind, WORKLOADS, workloadSpec } from './workload.ts'

/** The kinds that the object driver keeps for a resource. The default Secret has a driver of its own. */
export const CHILD_KINDS = [SERVICE_ACCOUNT, CONFIG_MAP, SERVICE, ...WORKLOADS]

export const configKeysType = entriesType('configmap-keys', 'workload', CONFIG_MAP)

/** `configMapData` is the whole of the data, but an apply leaves the keys that others wrote. This takes them out. */
export const configKeysDriver = entriesDriver<string, Stored<V1ConfigMap>>({
  of: configKeysType,
  read: ({ data }) => Object.keys(data ?? {}),
  merge: (current, ours) => current.filter((key) => ours.includes(key)),
  write(keys, { data }) {
    const extra = Object.keys(data ?? {}).filter((key) => !keys.includes(key))
    return { data: Object.fromEntries(extra.map((key) => [key, null])) }
  },
  identify: (key) => key,
})

export interface Surroundings {
  openShift: boolean
  /** Whether the Secret of the resource's name is ours to keep. */
  selfSigned: boolean
  /** Ids of the shared resources that the pods depend on. */
  needs: string[]
}

export function childrenOf(instance: Instance, { openShift, selfSigned, needs }: Surroundings): Resource[] {
  const { object, spec } = instance
  const { namespace, name } = object.metadata
  const metadata = { namespace, name }
  const child = (kind: Kind, fields: object, options = {}) =>
    childResource(object, kind, { metadata, ...fields }, options)

  const configMap = child(CONFIG_MAP, { data: spec.configMapData ?? undefined })
  const configKeys: Resource = {
    type: configKeysType.type,
    name: placeOf(object.metadata),
    owner: refTo(object),
    spec: { entries: Object.keys(spec.configMapData ?? {}) },
    needs: [idOf(configMap)],
    removal: 'retain',
  }
  const service = child(SERVICE, {
    metadata: { ...metadata, labels: spec.service?.extraLabels, annotations: spec.service?.extraAnnotations },
    spec: {
      type: spec.serviceType,
      selector: { app: name },
      ports: PORTS.map((port) => ({ ...port, protocol: 'TCP', targetPort: port.port })),
    },
  })
  const inputs = [child(SERVICE_ACCOUNT, {}), configMap, ...(selfSigned ? [certificateResource(object)] : [])]
  const workload = child(
    workloadKind(spec),
    { spec: workloadSpec(instance, openShift) },
    { needs: [...inputs.map(idOf), ...needs], ready: isRolledOut },
  )
  return [...inputs, configKeys, service, workload]
}
