import type { z } from 'zod'
import { isOfKind, type KubeObject, type Problem } from '../../contract/index.ts'
import {
  classSpec,
  grantSpec,
  isOfClass,
  type Gateway,
  type ListenerSet,
} from '../../routes/gateway-api/gateway-schema.ts'
import { GATEWAY, GATEWAY_CLASS, LISTENER_SET, REFERENCE_GRANT, ROUTE_KINDS } from '../../routes/gateway-api/kinds.ts'
import { parseListenerSet } from '../../routes/gateway-api/listener-sets.ts'
import { isAboutTls, parseListeners, type Listener } from '../../routes/gateway-api/listeners.ts'
import { parseRoute } from '../../routes/gateway-api/parse-route.ts'
import { parsePolicy } from '../../routes/gateway-api/policies.ts'
import { unknownFields } from '../../routes/gateway-api/problems.ts'
import type { RouteObject } from '../../routes/gateway-api/route-schema.ts'
import type { Unread } from '../../routes/gateway-api/spec.ts'
import { unsupportedFields } from '../../routes/problems.ts'
import { surveyFields } from '../../support/fields.ts'
import { readAddresses } from './addresses.ts'
import { parseGateway } from './assess.ts'
import { exposureObstacle, unpublished } from './exposure.ts'
import { AUTHENTICATION_FILTER, NGINX_PROXY } from './kinds.ts'
import { parseLayer } from './parameters.ts'
import { POLICY_TYPES } from './policies/index.ts'
import { authenticationSpec } from './policies/schemas.ts'
import { compileRules, routesRequests, unsupportedExtensions } from './routes.ts'
import type { Settings } from './settings.ts'

const present = (problems: (Problem | undefined)[]): Problem[] => problems.filter((problem) => !!problem)

const problemsIn = (listeners: Listener[]) =>
  listeners.flatMap((it) => [it.closed, it.refusal, it.conflict, it.unresolved])

function validateGateway(gateway: Gateway, settings: Settings): Problem[] {
  const parsed = parseGateway(gateway)
  if ('rejection' in parsed) return [parsed.rejection]
  const { spec, ignored, unknown, misspelt } = parsed
  const { rejection, obstacle } = readAddresses(gateway, spec)
  // The readiness port is the NginxProxy's to choose, so a clash with it is not looked for.
  const listeners = parseListeners(gateway, spec.listeners, unknown, { aboutTls: unknown.filter(isAboutTls) })
  const exposure = [exposureObstacle(gateway, settings), ...unpublished(gateway, settings)]
  return present([
    misspelt,
    rejection,
    obstacle,
    ...exposure,
    ...problemsIn(listeners),
    ...unsupportedFields(gateway, ignored),
  ])
}

function validateListenerSet(set: ListenerSet): Problem[] {
  const { specs, unknown, ignored, refusal } = parseListenerSet(set)
  return present([refusal, ...problemsIn(parseListeners(set, specs, unknown)), ...ignored])
}

function validateRoute(route: RouteObject): Problem[] {
  const { invalid, misspelt, rules, ignored } = parseRoute(route)
  const { dropped, ignored: unretried } = compileRules(routesRequests(route) ? rules : [])
  return present([invalid, misspelt, ...dropped, ...rules.flatMap(unsupportedExtensions), ...ignored, ...unretried])
}

function validatePolicy(schema: z.ZodType, object: Unread): Problem[] {
  const { refusal, ignored } = parsePolicy(schema, object)
  return present([refusal, ...ignored])
}

function validateProxy(proxy: Unread): Problem[] {
  const layer = parseLayer(proxy, proxy)
  return 'code' in layer ? [layer] : unsupportedFields(proxy, layer.ignored)
}

function unknownIn(schema: z.ZodType, object: Unread): Problem[] {
  const problem = unknownFields(object, surveyFields(schema, object.spec).unknown)
  return problem ? [problem] : []
}

/** A route does not show whose Gateway it names, so every route is taken to be ours. */
export function validate(object: KubeObject, settings: Settings): Problem[] {
  const { gatewayClass } = settings
  if (isOfKind(object, REFERENCE_GRANT)) return unknownIn(grantSpec, object)
  if (isOfKind(object, GATEWAY_CLASS)) return object.metadata.name === gatewayClass ? unknownIn(classSpec, object) : []
  if (ROUTE_KINDS.some((kind) => isOfKind(object, kind))) return validateRoute(object as RouteObject)
  if (isOfKind(object, LISTENER_SET)) return validateListenerSet(object as ListenerSet)
  if (isOfKind(object, AUTHENTICATION_FILTER)) return validatePolicy(authenticationSpec, object)
  const policy = POLICY_TYPES.find(({ kind }) => isOfKind(object, kind))
  if (policy) return validatePolicy(policy.schema, object)
  if (isOfKind(object, NGINX_PROXY)) return validateProxy(object)
  return isOfKind(object, GATEWAY) && isOfClass(object, gatewayClass)
    ? validateGateway(object as Gateway, settings)
    : []
}
