import type { KubeObject, Reader } from '../../contract/index.ts'
import { all } from '../../support/batches.ts'
import type { GatewaySpec, ListenerSpec } from './api/gateway.ts'
import type { Problem } from './api/schema.ts'
import { resolveCertificate, type Certificate } from './certificates.ts'
import { ANY_HOST } from './hostnames.ts'
import { GROUP, HTTP_ROUTE } from './kinds.ts'

export interface Listener extends ListenerSpec {
  hostname: string
  takesRoutes: boolean
  /** Empty unless every one of its references is good. */
  certificates: Certificate[]
  /** Why it is not accepted. */
  refusal?: Problem
  conflict?: Problem
  unresolved?: Problem
}

const isSupported = ({ protocol }: ListenerSpec): boolean => protocol === 'HTTP' || protocol === 'HTTPS'

/** It has a port in the Service and a server in nginx, even while its certificate is missing. */
export const isAccepted = ({ refusal, conflict }: Listener): boolean => !refusal && !conflict

export const isValid = (listener: Listener): boolean =>
  isAccepted(listener) && listener.takesRoutes && (listener.protocol === 'HTTP' || listener.certificates.length > 0)

function refusalOf(listener: ListenerSpec, gateway: GatewaySpec, readinessPort: number): Problem | undefined {
  const { protocol, port, tls } = listener
  const unsupported = (message: string) => ({ reason: 'UnsupportedValue', message })
  if (!isSupported(listener)) return { reason: 'UnsupportedProtocol', message: `${protocol} is neither HTTP nor HTTPS` }
  if (port === readinessPort) return { reason: 'PortUnavailable', message: `The readiness probe uses port ${port}` }
  if (protocol === 'HTTP') return tls && unsupported('An HTTP listener cannot have tls')
  if (tls && tls.mode !== 'Terminate') return unsupported('An HTTPS listener must terminate TLS')
  // Serving without the check would let in the very clients that it is meant to keep out.
  return gateway.tls?.frontend && unsupported('Client certificates (spec.tls.frontend) are not supported')
}

function conflictOf(listener: ListenerSpec, usable: ListenerSpec[]): Problem | undefined {
  const rivals = usable.filter((other) => other !== listener && other.port === listener.port)
  if (rivals.some(({ protocol }) => protocol !== listener.protocol))
    return { reason: 'ProtocolConflict', message: `Port ${listener.port} has both HTTP and HTTPS listeners` }
  const twin = rivals.find(({ hostname }) => hostname === listener.hostname)
  return twin && { reason: 'HostnameConflict', message: `The listener ${twin.name} has the same port and hostname` }
}

async function certificatesOf(
  kube: Reader,
  gateway: KubeObject,
  { protocol, tls }: ListenerSpec,
): Promise<Certificate[] | Problem> {
  if (protocol !== 'HTTPS') return []
  const refs = tls?.certificateRefs ?? []
  if (refs.length === 0) return { reason: 'InvalidCertificateRef', message: 'An HTTPS listener needs a certificate' }
  const resolved = await all(refs.map((ref) => resolveCertificate(kube, gateway, ref)))
  return resolved.find((answer) => 'reason' in answer) ?? resolved.filter((answer) => 'cert' in answer)
}

function routeKinds(listener: ListenerSpec): { takesRoutes: boolean; problem?: Problem } {
  const { kinds = [] } = listener.allowedRoutes
  const others = kinds.filter(({ group, kind }) => group !== GROUP || kind !== HTTP_ROUTE.kind)
  const takesRoutes = isSupported(listener) && (kinds.length === 0 || others.length < kinds.length)
  if (others.length === 0) return { takesRoutes }
  const message = `Only HTTPRoute is supported, not ${others.map(({ group, kind }) => `${kind}.${group}`).join(', ')}`
  return { takesRoutes, problem: { reason: 'InvalidRouteKinds', message } }
}

export function readListeners(
  kube: Reader,
  gateway: KubeObject,
  spec: GatewaySpec,
  readinessPort: number,
): Promise<Listener[]> {
  const usable = spec.listeners.filter((listener) => !refusalOf(listener, spec, readinessPort))
  return all(
    spec.listeners.map(async (listener): Promise<Listener> => {
      const refusal = refusalOf(listener, spec, readinessPort)
      const certificates = refusal ? [] : await certificatesOf(kube, gateway, listener)
      const { takesRoutes, problem } = routeKinds(listener)
      return {
        ...listener,
        hostname: listener.hostname ?? ANY_HOST,
        takesRoutes,
        refusal,
        conflict: refusal ? undefined : conflictOf(listener, usable),
        ...(Array.isArray(certificates)
          ? { certificates, unresolved: problem }
          : { certificates: [], unresolved: certificates }),
      }
    }),
  )
}
