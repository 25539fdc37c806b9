// One model for what Ingresses and Gateway API routes say. It speaks the Gateway API's terms, since they can express
// everything that an Ingress can, and it knows nothing of the proxy that will serve a rule.
import type { V1ServicePort } from '@kubernetes/client-node'
import type { KubeObject } from '../contract/index.ts'
import type { Service } from '../kube/objects.ts'
import type { Filter, Match, ServiceRef } from './gateway-api/route-schema.ts'
import type { RouteProblemCode } from './problems.ts'

/** One rule of a route, or one path of an Ingress. A target turns whatever it cannot express into a Problem. */
export interface RouteRule {
  source: KubeObject
  /** Where it stands in its source, such as `spec.rules[0]`. */
  field: string
  /** Empty when it names none, and so applies to every host. */
  hosts: string[]
  /** A request must meet one of them. A path's type is `Exact`, `PathPrefix`, or whatever else the source wrote. */
  matches: Match[]
  filters: Filter[]
  backends: BackendRef[]
  /** In milliseconds, where 0 means no limit. */
  timeouts?: { request?: number; backendRequest?: number }
  /** How many more times a request is sent, after a failure to connect or one of these statuses. */
  retry?: { attempts: number; codes: number[] }
}

/** A path as two clusters' routes are compared by, whether an Ingress or a route names it. */
export function pathName({ type, value }: Match['path']): string {
  if (type === 'PathPrefix' || (type !== 'Exact' && ['', '/'].includes(value))) return value.replace(/\/+$/, '') || '/'
  return `${value} (${type === 'Exact' ? 'exact' : 'pattern'})`
}

/** It has no namespace when that is the source's own. */
export interface BackendRef extends ServiceRef {
  /** Only an Ingress can name a port. */
  portName?: string
  weight: number
  filters?: Filter[]
}

/** A reference that leads somewhere. */
export interface ServiceBackend {
  service: Service
  port: V1ServicePort
}

/** Why a reference or a listener is of no use. Whoever asked knows the object and field, and makes the Problem. */
export interface Unresolved {
  code: RouteProblemCode
  message: string
  /** As in a Problem, for a code that does not say so by itself. */
  missing?: boolean
}
