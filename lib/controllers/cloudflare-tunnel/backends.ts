import type { V1EndpointSlice, V1IngressServiceBackend, V1ServicePort } from '@kubernetes/client-node'
import { messageOf, type Reader } from '../../contract/index.ts'
import { ENDPOINT_SLICE, SERVICE } from '../../kube/kinds.ts'
import type { Ingress, Service, Stored } from '../../kube/objects.ts'
import { all } from '../../support/batches.ts'
import { memoised } from '../../support/collections.ts'

/** Where a backend listens, why it definitely does not, or why that is not known. */
export type Backend = { address: string } | { problem: string } | { unreadable: string }

export type Backends = (ingress: Ingress, service: V1IngressServiceBackend) => Backend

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

async function resolveBackend(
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

const keyOf = ({ metadata }: Ingress, { name, port }: V1IngressServiceBackend): string =>
  `${metadata.namespace ?? ''}/${name}:${port?.name ?? ''}:${port?.number ?? ''}`

/** Reads every backend of the Ingresses, each once and all together. */
export async function readBackends(kube: Reader, ingresses: Ingress[], clusterDomain: string): Promise<Backends> {
  const reads = new Map<string, Promise<unknown>>()
  const backends = new Map<string, Backend>()
  for (const ingress of ingresses) {
    for (const { backend } of ingress.spec?.rules?.flatMap(({ http }) => http?.paths ?? []) ?? []) {
      const { service } = backend
      if (!service) continue
      const key = keyOf(ingress, service)
      void memoised(reads, key, () =>
        resolveBackend(kube, ingress.metadata.namespace ?? '', service, clusterDomain).then(
          (found) => backends.set(key, found),
          (error: unknown) => backends.set(key, { unreadable: messageOf(error) }),
        ),
      )
    }
  }
  await all([...reads.values()])
  return (ingress, service) => backends.get(keyOf(ingress, service)) as Backend
}
