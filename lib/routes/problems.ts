import { problemMaker, type KubeObject, type Problem, type ProblemType } from '../contract/index.ts'
import { unique } from '../support/collections.ts'
import { fieldOf, objectsIn } from './gateway-api/spec.ts'

/** What is wrong with a route or a listener whichever proxy serves it. The reasons are the Gateway API's. */
export const ROUTE_PROBLEMS = {
  InvalidRoute: { severity: 'error', reason: 'UnsupportedValue' },
  UnsupportedField: { severity: 'warning', fix: 'Remove the field, or correct its spelling' },
  AccessControlIgnored: {
    severity: 'error',
    fix: 'Protect the hosts in another way, and then remove the annotation',
  },
  ForeignAnnotation: { severity: 'warning', fix: 'Remove the annotations' },
  ParentNotFound: {
    severity: 'error',
    missing: true,
    fix: 'Create the Gateway, or correct the name in spec.parentRefs',
  },
  NoMatchingParent: { severity: 'error', fix: "Give the parentRef one listener's sectionName and port, or neither" },
  NotAllowedByListeners: { severity: 'error', fix: "Admit the route's namespace in the listener's allowedRoutes" },
  NoMatchingListenerHostname: { severity: 'error', fix: 'Use a hostname that a listener covers' },

  BackendNotFound: { severity: 'error', missing: true, fix: 'Create the Service, or correct its name' },
  BackendPortNotFound: { severity: 'error', reason: 'BackendNotFound', fix: 'Name a port that the Service has' },
  BackendPortUndeclared: { severity: 'warning', fix: 'Name a TCP port that the Service has' },
  BackendNotAService: { severity: 'error', reason: 'InvalidKind' },
  RefNotPermitted: { severity: 'error', missing: true, fix: "Create a ReferenceGrant in the target's namespace" },

  UnsupportedProtocol: { severity: 'error' },
  UnsupportedTLS: { severity: 'error', reason: 'UnsupportedValue' },
  PortUnavailable: { severity: 'error', fix: 'Move the listener, or the readiness probe, to another port' },
  ProtocolConflict: { severity: 'error' },
  HostnameConflict: { severity: 'error' },
  InvalidCertificateRef: { severity: 'error', fix: 'Create a TLS Secret with a valid key pair, or correct its name' },
  InvalidRouteKinds: { severity: 'error' },
  InvalidCACertificateRef: {
    severity: 'error',
    fix: 'Create a ConfigMap with a PEM certificate in ca.crt, or correct its name',
  },
  InvalidCACertificateKind: { severity: 'error', fix: 'Name a ConfigMap or a Secret' },
  NoValidCACertificate: {
    severity: 'error',
    fix: 'Create a ConfigMap with a PEM certificate in ca.crt, or correct its name',
  },
  InvalidClientCertificateRef: {
    severity: 'error',
    fix: 'Create a TLS Secret with a valid key pair, or correct its name',
  },

  InvalidExposure: { severity: 'error', reason: 'Invalid' },
  ExposureNotAllowed: { severity: 'error' },
  Standby: { severity: 'info' },
  AccessMissing: { severity: 'error', fix: 'Apply a CloudflareAccess that targets it' },

  InvalidListenerSet: { severity: 'error', reason: 'Invalid' },
  ListenerSetNotAllowed: {
    severity: 'error',
    reason: 'NotAllowed',
    fix: "Admit the ListenerSet's namespace in the Gateway's allowedListeners",
  },

  InvalidPolicy: { severity: 'error', reason: 'Invalid' },
  PolicyConflict: { severity: 'error', reason: 'Conflicted', fix: 'Set each field in one policy only' },
  PolicyTargetNotFound: { severity: 'error', reason: 'TargetNotFound' },
} satisfies Record<string, ProblemType>

export type RouteProblemCode = keyof typeof ROUTE_PROBLEMS

/** The hosts that an Ingress, a route or a Gateway names. Its spec may be invalid. */
export function hostsIn(object: KubeObject): string[] {
  const named = (list: string) => objectsIn(fieldOf(object, list) as { host?: unknown; hostname?: unknown }[])
  const hosts = [
    fieldOf(object, 'hostnames'),
    named('rules').map(({ host }) => host),
    named('listeners').map(({ hostname }) => hostname),
  ]
  return unique(hosts.flat().filter((host) => typeof host === 'string'))
}

export const routeProblem = problemMaker(ROUTE_PROBLEMS, hostsIn)

/** One Problem for all the fields of an object that are set and have no effect, if there are any. */
export function unsupportedFields(object: KubeObject, fields: string[]): Problem[] {
  if (fields.length === 0) return []
  const message = `Not supported, and ignored: ${fields.join(', ')}`
  return [routeProblem('UnsupportedField', object, message, { field: fields[0]?.split(' ', 1)[0] })]
}
