// The two ways to reach a Service: by its DNS name, or by IP address.
import type { V1EndpointSlice } from '@kubernetes/client-node'
import { isIP, isIPv4, isIPv6 } from 'node:net'
import type { Reader } from '../contract/index.ts'
import { ENDPOINT_SLICE } from '../kube/kinds.ts'
import type { Service, Stored } from '../kube/objects.ts'
import { unique } from '../support/collections.ts'
import type { ServiceBackend, Unresolved } from './model.ts'

export const SERVICE_NAME_LABEL = 'kubernetes.io/service-name'

function slicesOf(kube: Reader, { metadata }: Service) {
  const labels = { [SERVICE_NAME_LABEL]: metadata.name }
  return kube.list<Stored<Partial<V1EndpointSlice>>>(ENDPOINT_SLICE, { namespace: metadata.namespace, labels })
}

const portIn = ({ ports }: Partial<Pick<V1EndpointSlice, 'ports'>>, name = ''): number | undefined =>
  ports?.find((candidate) => (candidate.name ?? '') === name)?.port

/** The DNS name of a headless Service leads straight to the pods, where nothing translates the port. */
async function podPort(kube: Reader, { service, port }: ServiceBackend): Promise<number | undefined> {
  if (typeof port.targetPort !== 'string') return port.targetPort ?? port.port
  return (await slicesOf(kube, service)).map((slice) => portIn(slice, port.name)).find((found) => found !== undefined)
}

/** Returns `name:port`, for a proxy that looks names up. */
export async function dnsAddress(
  kube: Reader,
  backend: ServiceBackend,
  clusterDomain: string,
): Promise<string | Unresolved> {
  const { name, namespace = '' } = backend.service.metadata
  const { type, externalName = '', clusterIP } = backend.service.spec ?? {}
  const port = clusterIP === 'None' ? await podPort(kube, backend) : backend.port.port
  if (port === undefined) {
    const message = `no pod of the headless Service ${name} has a port named ${String(backend.port.targetPort)}`
    return { code: 'BackendPortNotFound', message, missing: true }
  }
  return `${type === 'ExternalName' ? externalName : `${name}.${namespace}.svc.${clusterDomain}`}:${port}`
}

export const socket = (address: string, port: number): string => `${isIPv6(address) ? `[${address}]` : address}:${port}`

/**
 * Returns each `address:port`: the cluster IP where there is one, so that pods can come and go without a change, and
 * otherwise the ready endpoints.
 */
export async function ipAddresses(kube: Reader, backend: ServiceBackend): Promise<string[]> {
  const { clusterIP = '' } = backend.service.spec ?? {}
  return isIP(clusterIP) ? [socket(clusterIP, backend.port.port)] : readyEndpoints(kube, backend)
}

/** A dual-stack pod is listed once for each family, so one family is used. */
export async function readyEndpoints(kube: Reader, { service, port: declared }: ServiceBackend): Promise<string[]> {
  const endpoints = (await slicesOf(kube, service)).flatMap((slice) => {
    const port = portIn(slice, declared.name)
    return (slice.endpoints ?? []).flatMap(({ addresses: [address = ''], conditions }) =>
      port && port > 0 && port < 65536 && isIP(address) && conditions?.ready !== false ? [{ address, port }] : [],
    )
  })
  const ipv4 = endpoints.filter(({ address }) => isIPv4(address))
  return unique((ipv4.length > 0 ? ipv4 : endpoints).map(({ address, port }) => socket(address, port))).sort()
}
