import { placeOf } from '../../lib/contract/index.ts'
import { ENDPOINT_SLICE, SERVICE } from '../../lib/kube/kinds.ts'
import type { Service } from '../../lib/kube/objects.ts'
import { SERVICE_NAME_LABEL } from '../../lib/routes/endpoints.ts'
import type { Kubectl } from './kubectl.ts'

/** The EndpointSlice of a Service with one pod. It has the Service's name. */
export function sliceFor({ metadata: { namespace, name }, spec }: Service, ready = true) {
  const ports = (spec?.ports ?? []).map(({ name, port, targetPort }) => {
    return { name, port: typeof targetPort === 'number' ? targetPort : port }
  })
  return {
    apiVersion: 'discovery.k8s.io/v1',
    kind: ENDPOINT_SLICE.kind,
    metadata: { namespace, name, labels: { [SERVICE_NAME_LABEL]: name } },
    addressType: 'IPv4',
    endpoints: [{ addresses: ['10.244.0.2'], conditions: { ready } }],
    ports,
  }
}

/** Stands in for the pods of every application: a Service with a selector and no EndpointSlice gets a ready endpoint. */
export async function giveEndpoints(kubectl: Kubectl): Promise<void> {
  const slices = await kubectl.list(ENDPOINT_SLICE)
  const served = new Set(
    slices.map(({ metadata }) => placeOf({ ...metadata, name: metadata.labels?.[SERVICE_NAME_LABEL] ?? '' })),
  )
  for (const service of await kubectl.list<Service>(SERVICE))
    if (service.spec?.selector && !served.has(placeOf(service.metadata)))
      // Its namespace may be on its way out.
      await kubectl.apply(sliceFor(service)).catch(() => undefined)
}
