import type { KubeObject, Problem, Reader } from '../../contract/index.ts'
import { all } from '../../support/batches.ts'
import type { Misfit } from '../../support/fields.ts'
import type { Unresolved } from '../model.ts'
import { routeProblem } from '../problems.ts'
import { resolveCertificate, type Certificate } from './certificates.ts'
import type { GatewaySpec, ListenerSpec } from './gateway-schema.ts'
import { ANY_HOST } from './hostnames.ts'
import { GROUP, HTTP_ROUTE } from './kinds.ts'
import { unknownFields } from './problems.ts'

export interface Listener extends ListenerSpec {
  /** Such as `spec.listeners[0]`. */
  field: string
  hostname: string
  takesRoutes: boolean
  /** Empty unless every one of its references is good. */
  certificates: Certificate[]
  /** Why it is not accepted. */
  refusal?: Problem
  /** It has unknown fields. It takes no routes, but keeps its port and hostname from any wider listener. */
  misspelt?: Problem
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
  return gateway.tls?.frontend ? unsupported('Client certificates (spec.tls.frontend) are not supported') : undefined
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

export const isInListener = ({ field }: Misfit): boolean => field.startsWith('spec.listeners[')

/** What is under `spec.tls` may be a check of client certificates, which is for every HTTPS listener. */
export const isAboutTls = (misfit: Misfit): boolean =>
  misfit.field.startsWith('spec.tls.') || (misfit.meant === 'tls' && !isInListener(misfit))

/** All that the Gateway says about its listeners by itself. They have no certificates yet. */
export function parseListeners(
  gateway: KubeObject,
  read: GatewaySpec,
  readinessPort?: number,
  unknown: Misfit[] = [],
): Listener[] {
  // A mere guess at `spec.tls` closes the HTTPS listeners, but does not take their ports away.
  const spec = unknown.some(isAboutTls) ? { ...read, tls: undefined } : read
  const usable = spec.listeners.filter((listener) => !refusalOf(listener, spec, readinessPort))
  const unknownIn = ({ protocol }: ListenerSpec, i: number) =>
    unknown.filter((it) => it.field.startsWith(`spec.listeners[${i}].`) || (protocol === 'HTTPS' && isAboutTls(it)))
  // A guess at what a listener meant must not bring down one that is sound.
  const sound = usable.filter((listener) => unknownIn(listener, spec.listeners.indexOf(listener)).length === 0)
  return spec.listeners.map((listener, i) => {
    const misspelt = unknownFields(gateway, unknownIn(listener, i), listener.hostname ? [listener.hostname] : [])
    const place = { field: `spec.listeners[${i}]`, hostname: listener.hostname ?? ANY_HOST }
    const refusal = refusalOf(listener, spec, readinessPort)
    const { takesRoutes, others } = routeKinds(listener)
    const isBare = !refusal && listener.protocol === 'HTTPS' && !listener.tls?.certificateRefs?.length
    const bare: Unresolved = { code: 'InvalidCertificateRef', message: 'An HTTPS listener needs a certificate' }
    return {
      ...listener,
      ...place,
      takesRoutes: takesRoutes && !misspelt,
      misspelt,
      certificates: [],
      refusal: problemOf(gateway, place, refusal),
      conflict: refusal ? undefined : problemOf(gateway, place, conflictOf(listener, misspelt ? usable : sound)),
      unresolved: problemOf(gateway, place, isBare ? bare : others),
    }
  })
}

export function readListeners(
  kube: Reader,
  gateway: KubeObject,
  spec: GatewaySpec,
  readinessPort: number,
  unknown: Misfit[] = [],
): Promise<Listener[]> {
  return all(
    parseListeners(gateway, spec, readinessPort, unknown).map(async (listener) => {
      const refs = listener.refusal ? [] : (listener.tls?.certificateRefs ?? [])
      const resolved = await all(refs.map((ref) => resolveCertificate(kube, gateway, ref)))
      const failed = resolved.find((result) => 'code' in result)
      if (failed) return { ...listener, unresolved: problemOf(gateway, listener, failed) }
      return { ...listener, certificates: resolved.filter((result) => 'cert' in result) }
    }),
  )
}
