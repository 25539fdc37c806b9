// Whether a backend has anything to answer with. It is asked at each resync, so that pod churn wakes nothing.
import type { V1EndpointSlice } from '@kubernetes/client-node'
import {
  asFailure,
  placeOf,
  type KubeObject,
  type Link,
  type Probe,
  type ProbeResult,
  type Reader,
} from '../contract/index.ts'
import { allow } from '../kube/access.ts'
import { ENDPOINT_SLICE, NAMESPACE, SERVICE } from '../kube/kinds.ts'
import type { Service, Stored } from '../kube/objects.ts'
import { all } from '../support/batches.ts'
import { groupBy, memoised } from '../support/collections.ts'
import { SERVICE_NAME_LABEL } from './endpoints.ts'
import type { BackendRef } from './model.ts'
import { ROUTE_PROBLEMS } from './problems.ts'

const TYPE = 'backend'

/** For a controller that has no other reason to read them. Without them, its backends are reported as unverified. */
export const BACKEND_RIGHTS = {
  purpose: 'to tell whether a backend has a ready endpoint',
  clusterRules: [allow(['get', 'list'], SERVICE), allow(['list'], ENDPOINT_SLICE), allow(['get'], NAMESPACE)],
}

export interface BackendAddress {
  namespace: string
  name: string
  /** A number, or the name of a port. */
  port: number | string
  /** It was read from a DNS name, which is only a Service's if that namespace exists. */
  guessed?: boolean
}

type Slice = Stored<Partial<V1EndpointSlice>>

export function backendLink({ namespace, name, port, guessed }: BackendAddress): Link {
  const shown = `${namespace}/${name}:${port}`
  const probe = { type: TYPE, name: guessed ? `${shown}?` : shown }
  return { stage: 'backend', label: SERVICE.kind, name: shown, state: 'ready', probe }
}

/** The link for the Service that a path of an Ingress names. */
export const backendLinkFor = ({ metadata }: KubeObject, { name, port = 0, portName }: BackendRef): Link =>
  backendLink({ namespace: metadata.namespace ?? '', name, port: portName ?? port })

export const noReadyEndpoint = (place: string) => ({
  code: 'NoReadyEndpoint',
  message: `The Service ${place} has no ready endpoint`,
  fix: "Check that its pods run and are ready, and that the Service's selector and target port match them",
})

const failing = (code: 'BackendNotFound' | 'BackendPortNotFound', message: string): ProbeResult => ({
  state: 'failing',
  cause: { code, message, fix: ROUTE_PROBLEMS[code].fix },
})

async function examine(
  kube: Reader,
  id: string,
  slicesOf: (service: Service) => Promise<Slice[]>,
): Promise<ProbeResult> {
  const [, namespace = '', name = '', wanted = '', guessed] = /^(.*?)\/(.*):(.*?)(\?)?$/.exec(id) ?? []
  const place = placeOf({ namespace, name })
  const service = await kube.get<Service>(SERVICE, namespace, name)
  if (!service && guessed && !(await kube.get(NAMESPACE, undefined, namespace))) return { state: 'ready' }
  if (!service) return failing('BackendNotFound', `The Service ${place} does not exist`)
  const { type, clusterIP, ports = [] } = service.spec ?? {}
  if (type === 'ExternalName') return { state: 'ready' }
  const port = ports.find((it) => (it.protocol ?? 'TCP') === 'TCP' && [it.name, String(it.port)].includes(wanted))
  // The name of a headless Service leads to its pods, whichever port is asked for.
  if (!port && clusterIP !== 'None')
    return failing('BackendPortNotFound', `The Service ${place} has no TCP port ${wanted}`)
  const isReady = (await slicesOf(service))
    .filter((slice) => !port || slice.ports?.some((it) => (it.name ?? '') === (port.name ?? '')))
    .some(({ endpoints }) => endpoints?.some(({ conditions }) => conditions?.ready !== false))
  return isReady ? { state: 'ready' } : { state: 'failing', cause: noReadyEndpoint(place) }
}

export const backendProbe: Probe = {
  type: TYPE,
  scope: 'cluster',
  examine(ids, { kube }) {
    const byNamespace = new Map<string | undefined, Promise<Map<string | undefined, Slice[]>>>()
    async function slicesOf({ metadata: { namespace, name } }: Service): Promise<Slice[]> {
      const byService = await memoised(byNamespace, namespace, async () =>
        groupBy(
          await kube.list<Slice>(ENDPOINT_SLICE, { namespace }),
          (it) => it.metadata.labels?.[SERVICE_NAME_LABEL],
        ),
      )
      return byService.get(name) ?? []
    }
    return all(
      ids.map((id) =>
        examine(kube, id, slicesOf).catch((error: unknown): ProbeResult => {
          const message = `Its backend cannot be read: ${asFailure(error).message}`
          return { state: 'unknown', cause: { code: 'Unreadable', message } }
        }),
      ),
    )
  },
}
