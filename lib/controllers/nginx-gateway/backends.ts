import type { V1EndpointSlice, V1ServicePort } from '@kubernetes/client-node'
import { isIP, isIPv4, isIPv6 } from 'node:net'
import type { KubeObject, Reader } from '../../contract/index.ts'
import { ENDPOINT_SLICE, SERVICE } from '../../kube/kinds.ts'
import type { Service, Stored } from '../../kube/objects.ts'
import { unique } from '../../support/collections.ts'
import type { BackendRef } from './api/route.ts'
import type { Problem } from './api/schema.ts'
import { unlessGranted } from './grants.ts'
import type { Backend } from './nginx/rules.ts'

/** Backends are spoken to in plain HTTP/1.1. */
const OTHER_PROTOCOLS = ['kubernetes.io/h2c', 'kubernetes.io/wss', 'https']

export type Resolved = Backend & { problem?: Problem }

const invalid = (reason: string, message: string): Resolved => ({ status: 500, problem: { reason, message } })

const socket = (address: string, port: number): string => `${isIPv6(address) ? `[${address}]` : address}:${port}`

/** The ready endpoints of a headless Service. A dual-stack pod is listed once for each family, so one family is used. */
async function endpointsOf(kube: Reader, { metadata }: Service, { name = '' }: V1ServicePort): Promise<string[]> {
  const slices = await kube.list<Stored<Partial<V1EndpointSlice>>>(ENDPOINT_SLICE, {
    namespace: metadata.namespace,
    labels: { 'kubernetes.io/service-name': metadata.name },
  })
  const endpoints = slices.flatMap((slice) => {
    const port = slice.ports?.find((candidate) => (candidate.name ?? '') === name)?.port
    return (slice.endpoints ?? []).flatMap(({ addresses: [address = ''], conditions }) =>
      port && port > 0 && port < 65536 && isIP(address) && conditions?.ready !== false ? [{ address, port }] : [],
    )
  })
  const ipv4 = endpoints.filter(({ address }) => isIPv4(address))
  return unique((ipv4.length > 0 ? ipv4 : endpoints).map(({ address, port }) => socket(address, port))).sort()
}

/** A Service is reached at its cluster IP where it has one, so that pods coming and going change no configuration. */
export async function resolveBackend(kube: Reader, route: KubeObject, ref: BackendRef): Promise<Resolved> {
  if (ref.group !== '' || ref.kind !== SERVICE.kind)
    return invalid('InvalidKind', `The backend ${ref.name} is not a Service of the core group`)
  const problem = await unlessGranted(kube, route, ref)
  if (problem) return { status: 500, problem }

  const namespace = ref.namespace || (route.metadata.namespace ?? '')
  const which = `The Service ${namespace}/${ref.name}`
  const service = await kube.get<Service>(SERVICE, namespace, ref.name)
  if (!service) return invalid('BackendNotFound', `${which} does not exist`)
  const { type, ports, clusterIP = '' } = service.spec ?? {}
  if (type === 'ExternalName') return invalid('UnsupportedValue', `${which} is an ExternalName, which is not supported`)
  const port = ports?.find(({ port, protocol = 'TCP' }) => port === ref.port && protocol === 'TCP')
  if (!port) return invalid('BackendNotFound', `${which} has no TCP port ${ref.port ?? 'without a number'}`)
  if (port.appProtocol && OTHER_PROTOCOLS.includes(port.appProtocol))
    return invalid(
      'UnsupportedProtocol',
      `${which} speaks ${port.appProtocol} on port ${port.port}, which is not supported`,
    )

  const servers = isIP(clusterIP) ? [socket(clusterIP, port.port)] : await endpointsOf(kube, service, port)
  return servers.length > 0 ? { name: `${namespace}_${service.metadata.name}_${port.port}`, servers } : { status: 503 }
}
