import type { V1EndpointSlice, V1IngressServiceBackend, V1ServicePort } from '@kubernetes/client-node'
import type { Reader } from '../../contract/index.ts'
import { ENDPOINT_SLICE, SERVICE } from '../../kube/kinds.ts'
import type { Service, Stored } from '../../kube/objects.ts'

/** Where a backend listens, or why it definitely does not. */
export type Backend = { address: string } | { problem: string }

/** The DNS name of a headless Service leads straight to the pods, where nothing translates the port. */
async function podPort(
  kube: Reader,
  { metadata }: Service,
  { name = '', port, targetPort }: V1ServicePort,
): Promise<number | undefined> {
  if (typeof targetPort !== 'string') return targetPort ?? port
  const labels = { 'kubernetes.io/service-name': metadata.name }
  const slices = await kube.list<Stored<V1EndpointSlice>>(ENDPOINT_SLICE, { namespace: metadata.namespace, labels })
  return slices.flatMap(({ ports }) => ports ?? []).find((candidate) => (candidate.name ?? '') === name)?.port
}

/** Rejects when the answer is not known. */
export async function resolveBackend(
  kube: Reader,
  namespace: string,
  { name, port: asked = {} }: V1IngressServiceBackend,
  clusterDomain: string,
): Promise<Backend> {
  const service = await kube.get<Service>(SERVICE, namespace, name)
  if (!service) return { problem: `the Service ${name} does not exist` }
  const { ports = [], type, externalName = '', clusterIP } = service.spec ?? {}
  const declared = ports.find((candidate) =>
    asked.name ? candidate.name === asked.name : candidate.port === asked.number,
  )
  if (asked.name && !declared) return { problem: `the Service ${name} has no port named ${asked.name}` }

  const port =
    declared && clusterIP === 'None' ? await podPort(kube, service, declared) : (declared?.port ?? asked.number)
  if (port === undefined)
    return { problem: `no pod of the headless Service ${name} has a port named ${String(declared?.targetPort)}` }
  return { address: `${type === 'ExternalName' ? externalName : `${name}.${namespace}.svc.${clusterDomain}`}:${port}` }
}
