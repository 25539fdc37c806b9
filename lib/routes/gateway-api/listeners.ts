import type { KubeObject, Problem, Reader } from '../../contract/index.ts'
import { all } from '../../support/batches.ts'
import type { Unresolved } from '../model.ts'
import { routeProblem } from '../problems.ts'
import { resolveCertificate, type Certificate } from './certificates.ts'
import type { GatewaySpec, ListenerSpec } from './gateway-schema.ts'
import { ANY_HOST } from './hostnames.ts'
import { GROUP, HTTP_ROUTE } from './kinds.ts'

export interface Listener extends ListenerSpec {
  /** Such as `spec.listeners[0]`. */
  field: string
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

/** It has a port in the Service and keeps its hostname, even while its certificate is missing. */
export const isAccepted = ({ refusal, conflict }: Listener): boolean => !refusal && !conflict

export const isValid = (listener: Listener): boolean =>
  isAccepted(listener) && listener.takesRoutes && (listener.protocol === 'HTTP' || listener.certificates.length > 0)

function refusalOf(listener: ListenerSpec, gateway: GatewaySpec, readinessPort?: number): Unresolved | undefined {
  const { protocol, port, tls } = listener
  const unsupported = (message: string): Unresolved => ({ code: 'UnsupportedTLS', message })
  if (!isSupported(listener)) return { code: 'UnsupportedProtocol', message: `${protocol} is neither HTTP nor HTTPS` }
  if (port === readinessPort) return { code: 'PortUnavailable', message: `The readiness probe uses port ${port}` }
  if (protocol === 'HTTP') return tls && unsupported('An HTTP listener cannot have tls')
  if (tls && tls.mode !== 'Terminate') return unsupported('An HTTPS listener must terminate TLS')
  // Serving without the check would let in the very clients that it is meant to keep out.
  return gateway.tls?.frontend && unsupported('Client certificates (spec.tls.frontend) are not supported')
}

function conflictOf(listener: ListenerSpec, usable: ListenerSpec[]): Unresolved | undefined {
  const rivals = usable.filter((other) => other !== listener && other.port === listener.port)
  if (rivals.some(({ protocol }) => protocol !== listener.protocol))
    return { code: 'ProtocolConflict', message: `Port ${listener.port} has both HTTP and HTTPS listeners` }
  const same = rivals.find(({ hostname }) => hostname === listener.hostname)
  return same && { code: 'HostnameConflict', message: `The listener ${same.name} has the same port and hostname` }
}

function routeKinds(listener: ListenerSpec): { takesRoutes: boolean; others?: Unresolved } {
  const { kinds = [] } = listener.allowedRoutes
  const others = kinds.filter(({ group, kind }) => group !== GROUP || kind !== HTTP_ROUTE.kind)
  const takesRoutes = isSupported(listener) && (kinds.length === 0 || others.length < kinds.length)
  if (others.length === 0) return { takesRoutes }
  const message = `Only HTTPRoute is supported, not ${others.map(({ group, kind }) => `${kind}.${group}`).join(', ')}`
  return { takesRoutes, others: { code: 'InvalidRouteKinds', message } }
}

function problemOf(gateway: KubeObject, { field, hostname }: Pick<Listener, 'field' | 'hostname'>, cause?: Unresolved) {
  return (
    cause && routeProblem(cause.code, gateway, cause.message, { field, hosts: hostname === ANY_HOST ? [] : [hostname] })
  )
}

/** All that the Gateway says about its listeners by itself. They have no certificates yet. */
export function parseListeners(gateway: KubeObject, spec: GatewaySpec, readinessPort?: number): Listener[] {
  const usable = spec.listeners.filter((listener) => !refusalOf(listener, spec, readinessPort))
  return spec.listeners.map((listener, i) => {
    const place = { field: `spec.listeners[${i}]`, hostname: listener.hostname ?? ANY_HOST }
    const refusal = refusalOf(listener, spec, readinessPort)
    const { takesRoutes, others } = routeKinds(listener)
    const isBare = !refusal && listener.protocol === 'HTTPS' && !listener.tls?.certificateRefs?.length
    const bare: Unresolved = { code: 'InvalidCertificateRef', message: 'An HTTPS listener needs a certificate' }
    return {
      ...listener,
      ...place,
      takesRoutes,
      certificates: [],
      refusal: problemOf(gateway, place, refusal),
      conflict: refusal ? undefined : problemOf(gateway, place, conflictOf(listener, usable)),
      unresolved: problemOf(gateway, place, isBare ? bare : others),
    }
  })
}

export function readListeners(
  kube: Reader,
  gateway: KubeObject,
  spec: GatewaySpec,
  readinessPort: number,
): Promise<Listener[]> {
  return all(
    parseListeners(gateway, spec, readinessPort).map(async (listener) => {
      const refs = listener.refusal ? [] : (listener.tls?.certificateRefs ?? [])
      const resolved = await all(refs.map((ref) => resolveCertificate(kube, gateway, ref)))
      const failed = resolved.find((result) => 'code' in result)
      if (failed) return { ...listener, unresolved: problemOf(gateway, listener, failed) }
      return { ...listener, certificates: resolved.filter((result) => 'cert' in result) }
    }),
  )
}
