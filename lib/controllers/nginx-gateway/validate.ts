import type { z } from 'zod'
import { isOfKind, type KubeObject, type Problem } from '../../contract/index.ts'
import { classSpec, grantSpec, type Gateway } from '../../routes/gateway-api/gateway-schema.ts'
import { parseHttpRoute } from '../../routes/gateway-api/http-routes.ts'
import { GATEWAY, GATEWAY_CLASS, HTTP_ROUTE, REFERENCE_GRANT } from '../../routes/gateway-api/kinds.ts'
import { parseListeners } from '../../routes/gateway-api/listeners.ts'
import { unknownFields } from '../../routes/gateway-api/problems.ts'
import type { HttpRoute } from '../../routes/gateway-api/route-schema.ts'
import { fieldOf, type Unread } from '../../routes/gateway-api/spec.ts'
import { unsupportedFields } from '../../routes/problems.ts'
import { surveyFields } from '../../support/fields.ts'
import { parseGateway, readAddresses } from './assess.ts'
import { NGINX_PROXY } from './kinds.ts'
import { parseLayer } from './parameters.ts'
import { compileRules } from './routes.ts'
import type { Settings } from './settings.ts'

function validateGateway(gateway: Gateway): Problem[] {
  const parsed = parseGateway(gateway)
  if ('rejection' in parsed) return [parsed.rejection]
  const { spec, ignored, unknown, misspelt } = parsed
  const { rejection, obstacle } = readAddresses(gateway, spec)
  // The readiness port is the NginxProxy's to choose, so a clash with it is not looked for.
  const listeners = parseListeners(gateway, spec, undefined, unknown).flatMap((it) => [
    it.misspelt,
    it.refusal,
    it.conflict,
    it.unresolved,
  ])
  return [misspelt, rejection, obstacle, ...listeners, ...unsupportedFields(gateway, ignored)].filter(
    (problem) => !!problem,
  )
}

function validateRoute(route: HttpRoute): Problem[] {
  const { invalid, misspelt, rules, ignored } = parseHttpRoute(route)
  const { dropped, extensions } = compileRules(rules)
  return invalid ? [invalid] : [...(misspelt ? [misspelt] : []), ...dropped, ...extensions, ...ignored]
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
export function validate(object: KubeObject, { gatewayClass }: Settings): Problem[] {
  if (isOfKind(object, REFERENCE_GRANT)) return unknownIn(grantSpec, object)
  if (isOfKind(object, GATEWAY_CLASS)) return object.metadata.name === gatewayClass ? unknownIn(classSpec, object) : []
  if (isOfKind(object, HTTP_ROUTE)) return validateRoute(object as HttpRoute)
  if (isOfKind(object, NGINX_PROXY)) return validateProxy(object)
  return isOfKind(object, GATEWAY) && fieldOf(object, 'gatewayClassName') === gatewayClass
    ? validateGateway(object as Gateway)
    : []
}
