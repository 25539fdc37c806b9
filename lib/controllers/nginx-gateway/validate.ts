import { isOfKind, type KubeObject, type Problem } from '../../contract/index.ts'
import type { Gateway } from '../../routes/gateway-api/gateway-schema.ts'
import { parseHttpRoute } from '../../routes/gateway-api/http-routes.ts'
import { GATEWAY, HTTP_ROUTE } from '../../routes/gateway-api/kinds.ts'
import { parseListeners } from '../../routes/gateway-api/listeners.ts'
import type { HttpRoute } from '../../routes/gateway-api/route-schema.ts'
import { fieldOf, type Unread } from '../../routes/gateway-api/spec.ts'
import { unsupportedFields } from '../../routes/problems.ts'
import { parseGateway, readAddresses } from './assess.ts'
import { NGINX_PROXY } from './kinds.ts'
import { parseLayer } from './parameters.ts'
import { compileRules } from './routes.ts'
import type { Settings } from './settings.ts'

function validateGateway(gateway: Gateway): Problem[] {
  const parsed = parseGateway(gateway)
  if ('rejection' in parsed) return [parsed.rejection]
  const { spec, ignored } = parsed
  const { rejection, obstacle } = readAddresses(gateway, spec)
  // The readiness port is the NginxProxy's to choose, so a clash with it is not looked for.
  const listeners = parseListeners(gateway, spec).flatMap(({ refusal, conflict, unresolved }) => [
    refusal,
    conflict,
    unresolved,
  ])
  return [rejection, obstacle, ...listeners, ...unsupportedFields(gateway, ignored)].filter((problem) => !!problem)
}

function validateRoute(route: HttpRoute): Problem[] {
  const { invalid, rules, ignored } = parseHttpRoute(route)
  const { dropped, extensions } = compileRules(rules)
  return invalid ? [invalid] : [...dropped, ...extensions, ...ignored]
}

function validateProxy(proxy: Unread): Problem[] {
  const layer = parseLayer(proxy, proxy)
  return 'code' in layer ? [layer] : unsupportedFields(proxy, layer.ignored)
}

/** A route does not show whose Gateway it names, so every route is taken to be ours. */
export function validate(object: KubeObject, { gatewayClass }: Settings): Problem[] {
  if (isOfKind(object, HTTP_ROUTE)) return validateRoute(object as HttpRoute)
  if (isOfKind(object, NGINX_PROXY)) return validateProxy(object)
  return isOfKind(object, GATEWAY) && fieldOf(object, 'gatewayClassName') === gatewayClass
    ? validateGateway(object as Gateway)
    : []
}
