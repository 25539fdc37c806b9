// What a Gateway or a ListenerSet says about its listeners by itself.
import type { Kind, KubeObject, Problem } from '../../contract/index.ts'
import type { Misfit } from '../../support/fields.ts'
import type { Unresolved } from '../model.ts'
import { routeProblem } from '../problems.ts'
import type { Certificate } from './certificates.ts'
import type { ListenerSpec } from './gateway-schema.ts'
import { ANY_HOST } from './hostnames.ts'
import { GROUP, GRPC_ROUTE, HTTP_ROUTE, TCP_ROUTE, TLS_ROUTE, UDP_ROUTE } from './kinds.ts'
import { unknownFields } from './problems.ts'

export interface Listener extends ListenerSpec {
  /** A Gateway or a ListenerSet. */
  owner: KubeObject
  /** Such as `spec.listeners[0]`. */
  field: string
  hostname: string
  /** The kinds of route that it takes. */
  kinds: string[]
  /** Empty unless every one of its references is good. */
  certificates: Certificate[]
  /** Clients are asked for a certificate from these authorities. With `optional`, any client is let in. */
  clients?: { authorities: string; optional: boolean }
  /** Why it is not accepted. */
  refusal?: Problem
  /**
   * It has unknown fields, or cannot check its clients. It serves nothing, but keeps its port and hostname from any
   * wider listener.
   */
  closed?: Problem
  conflict?: Problem
  unresolved?: Problem
}

/** What, besides their own object, decides whether listeners can be served. */
export interface Circumstances {
  readinessPort?: number
  /** Why a kind of route is skipped in this cluster, by its name. */
  skipped?: Map<string, string>
  /** Unknown fields of the Gateway that may have been a check of client certificates. */
  aboutTls?: Misfit[]
  /** Those that take precedence: the Gateway's own, and those of older ListenerSets. */
  earlier?: Listener[]
}

const KINDS_BY_PROTOCOL = new Map([
  ['HTTP', [HTTP_ROUTE, GRPC_ROUTE]],
  ['HTTPS', [HTTP_ROUTE, GRPC_ROUTE]],
  ['TLS', [TLS_ROUTE]],
  ['TCP', [TCP_ROUTE]],
  ['UDP', [UDP_ROUTE]],
])

export const kindsFor = ({ protocol }: ListenerSpec): Kind[] => KINDS_BY_PROTOCOL.get(protocol) ?? []

/** Its connections say which host they are for in the TLS handshake. */
export const usesSni = ({ protocol }: ListenerSpec): boolean => protocol === 'HTTPS' || protocol === 'TLS'

export const terminatesTls = (listener: ListenerSpec): boolean =>
  usesSni(listener) && listener.tls?.mode !== 'Passthrough'

export const transportOf = ({ protocol }: ListenerSpec): 'TCP' | 'UDP' => (protocol === 'UDP' ? 'UDP' : 'TCP')

/** It has a port in the Service and keeps its hostname, even while its certificate is missing. */
export const isAccepted = ({ refusal, conflict }: Listener): boolean => !refusal && !conflict

export const isValid = (listener: Listener): boolean =>
  isAccepted(listener) &&
  !listener.closed &&
  listener.kinds.length > 0 &&
  (!terminatesTls(listener) || listener.certificates.length > 0)

function refusalOf(listener: ListenerSpec, { readinessPort, skipped }: Circumstances): Unresolved | undefined {
  const { protocol, port, tls, hostname } = listener
  const unsupported = (message: string): Unresolved => ({ code: 'UnsupportedTLS', message })
  const [kind] = kindsFor(listener)
  const why = kind ? skipped?.get(kind.kind) : `it is none of ${[...KINDS_BY_PROTOCOL.keys()].join(', ')}`
  if (why) return { code: 'UnsupportedProtocol', message: `The protocol ${protocol} is not served, because ${why}` }
  if (port === readinessPort && transportOf(listener) === 'TCP')
    return { code: 'PortUnavailable', message: `The readiness probe uses port ${port}` }
  if (hostname && protocol !== 'HTTP' && !usesSni(listener))
    return unsupported(`A ${protocol} listener cannot have a hostname`)
  if (!usesSni(listener)) return tls && unsupported(`A listener for ${protocol} cannot have tls`)
  const modes = protocol === 'TLS' ? ['Terminate', 'Passthrough'] : ['Terminate']
  if (tls && !modes.includes(tls.mode)) return unsupported(`With ${protocol}, tls.mode must be ${modes.join(' or ')}`)
  return undefined
}

function conflictOf(listener: Listener, others: Listener[]): Unresolved | undefined {
  const { port, protocol, hostname, owner } = listener
  const rivals = others.filter((it) => it.port === port && it !== listener && transportOf(it) === transportOf(listener))
  const alien = rivals.find((rival) => rival.protocol !== protocol && !(usesSni(rival) && usesSni(listener)))
  if (alien) {
    const protocols = [protocol, alien.protocol].sort().join(' and ')
    return { code: 'ProtocolConflict', message: `Port ${port} has both ${protocols} listeners` }
  }
  const same = rivals.find((rival) => rival.hostname === hostname)
  const whose = same && same.owner !== owner ? ` of the ${same.owner.kind} ${same.owner.metadata.name}` : ''
  const message = `The listener ${same?.name ?? ''}${whose} has the same port and hostname`
  return same && { code: 'HostnameConflict', message }
}

function routeKinds(listener: ListenerSpec, { skipped }: Circumstances): { kinds: string[]; others?: Unresolved } {
  const possible = kindsFor(listener).flatMap(({ kind }) => (skipped?.has(kind) ? [] : kind))
  const { kinds: asked = [] } = listener.allowedRoutes
  const others = asked.filter(({ group, kind }) => group !== GROUP || !possible.includes(kind))
  const isAsked = (name: string) => asked.some(({ group, kind }) => group === GROUP && kind === name)
  const kinds = asked.length > 0 ? possible.filter(isAsked) : possible
  if (others.length === 0) return { kinds }
  const named = others.map(
    ({ group, kind }) => `${kind}.${group}${skipped?.has(kind) ? ` (${skipped.get(kind) ?? ''})` : ''}`,
  )
  const message = `This ${listener.protocol} listener cannot take ${named.join(', ')}`
  return { kinds, others: { code: 'InvalidRouteKinds', message } }
}

export function problemOf(
  { owner, field, hostname }: Pick<Listener, 'owner' | 'field' | 'hostname'>,
  cause?: Unresolved,
) {
  const hosts = hostname === ANY_HOST ? [] : [hostname]
  return cause && routeProblem(cause.code, owner, cause.message, { field, hosts, missing: cause.missing })
}

export const isInListener = ({ field }: Misfit): boolean => field.startsWith('spec.listeners[')

/** What is under `spec.tls` may be a check of client certificates, which is for every HTTPS listener. */
export const isAboutTls = (misfit: Misfit): boolean =>
  misfit.field.startsWith('spec.tls.') || (misfit.meant === 'tls' && !isInListener(misfit))

/** A listener gives way to an earlier object's. Within one object there is no winner. */
function withConflicts(listeners: Listener[], earlier: Listener[]): Listener[] {
  const against = (rivalsOf: (listener: Listener) => Listener[]) => (listener: Listener) =>
    isAccepted(listener)
      ? { ...listener, conflict: problemOf(listener, conflictOf(listener, rivalsOf(listener))) }
      : listener
  const left = listeners.map(against(() => earlier))
  const usable = left.filter(isAccepted)
  // A guess at what a listener meant must not bring down one that is sound.
  return left.map(against(({ closed }) => usable.filter((rival) => closed ?? !rival.closed)))
}

/** They have no certificates yet. */
export function parseListeners(
  owner: KubeObject,
  specs: ListenerSpec[],
  unknown: Misfit[],
  circumstances: Circumstances = {},
): Listener[] {
  const { aboutTls = [], earlier = [] } = circumstances
  const listeners = specs.map((spec, i): Listener => {
    const place = { owner, field: `spec.listeners[${i}]`, hostname: spec.hostname ?? ANY_HOST }
    const own = unknown.filter(({ field }) => field.startsWith(`${place.field}.`))
    const misfits = [...own, ...(spec.protocol === 'HTTPS' ? aboutTls : [])]
    const closed = unknownFields(owner, misfits, spec.hostname ? [spec.hostname] : [])
    const refusal = refusalOf(spec, circumstances)
    const { kinds, others } = routeKinds(spec, circumstances)
    const isBare = !refusal && terminatesTls(spec) && !spec.tls?.certificateRefs?.length
    const bare: Unresolved = {
      code: 'InvalidCertificateRef',
      message: 'To terminate TLS, a listener needs a certificate',
    }
    return {
      ...spec,
      ...place,
      kinds: closed ? [] : kinds,
      closed,
      certificates: [],
      refusal: problemOf(place, refusal),
      unresolved: problemOf(place, isBare ? bare : others),
    }
  })
  return withConflicts(listeners, earlier)
}
