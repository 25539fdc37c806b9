// What it means for a Gateway itself that it asks to be published.
import type { Problem } from '../../contract/index.ts'
import { BY_DNS, BY_TUNNEL, EXPOSE, EXPOSE_FIELD, exposureOf } from '../../routes/gateway-api/exposure.ts'
import type { Gateway, GatewaySpec } from '../../routes/gateway-api/gateway-schema.ts'
import { routeProblem } from '../../routes/problems.ts'
import { didYouMean, nearest } from '../../support/spelling.ts'
import { mergeProxies, type Parameters } from './parameters.ts'
import type { ProxySpec } from './proxy-schema.ts'
import type { Settings } from './settings.ts'

const isTunnelled = (gateway: Gateway): boolean => exposureOf(gateway) === BY_TUNNEL

export const mayUseTunnel = (gateway: Gateway, { publishing }: Settings): boolean =>
  isTunnelled(gateway) && publishing.tunnelNamespaces.includes(gateway.metadata.namespace ?? '')

/** Why it cannot be published as it asks. It then gets no Service, which by default would be a public one. */
export function exposureObstacle(gateway: Gateway, settings: Settings, proxy?: ProxySpec): Problem | undefined {
  const { namespace = '', annotations = {} } = gateway.metadata
  const invalid = (message: string) => routeProblem('InvalidExposure', gateway, message, { field: EXPOSE_FIELD })
  const way = exposureOf(gateway)
  if (way === undefined) {
    const slip = Object.keys(annotations).find((name) => annotations[name] === BY_TUNNEL && nearest(name, [EXPOSE]))
    return slip ? invalid(`The annotation ${slip} is not known; did you mean "${EXPOSE}"?`) : undefined
  }
  if (way === BY_DNS) return undefined
  if (way !== BY_TUNNEL)
    return invalid(
      `The annotation ${EXPOSE} is ${JSON.stringify(way.slice(0, 100))}; ${didYouMean(way, [BY_TUNNEL, BY_DNS])}`,
    )
  if (proxy?.rewriteClientIP?.mode === 'ProxyProtocol')
    return invalid("The Gateway's NginxProxy expects the PROXY protocol, which a tunnel's connector does not speak")
  if (mayUseTunnel(gateway, settings)) return undefined
  const message = `The namespace ${namespace} is not in the setting cloudflare.gatewayNamespaces, so its Gateways may not use the tunnel`
  const fix = `Add ${namespace} to cloudflare.gatewayNamespaces, or remove the annotation ${EXPOSE}`
  return { ...routeProblem('ExposureNotAllowed', gateway, message, { field: EXPOSE_FIELD }), fix }
}

/** It works all the same, for whoever makes its records. */
export function unpublished(gateway: Gateway, { publishing }: Settings): Problem[] {
  if (exposureOf(gateway) !== BY_DNS || publishing.dns) return []
  const message = 'The Gateway gets no DNS records, because the setting dns is missing'
  return [routeProblem('ExposureNotAllowed', gateway, message, { field: EXPOSE_FIELD })]
}

/** A class often asks for load balancers for all its Gateways. Behind the tunnel, only a Gateway's own NginxProxy can. */
export function withExposure(gateway: Gateway, parameters: Parameters): Parameters {
  if (!isTunnelled(gateway)) return parameters
  const type = parameters.granted.kubernetes?.service?.type ?? 'ClusterIP'
  return { ...parameters, proxy: mergeProxies(parameters.proxy, { kubernetes: { service: { type } } }) }
}

/** Whether every request from outside the cluster comes through the connector. */
export const isTunnelOnly = (
  gateway: Gateway,
  { addresses = [] }: Pick<GatewaySpec, 'addresses'>,
  { kubernetes }: ProxySpec,
): boolean => isTunnelled(gateway) && kubernetes?.service?.type === 'ClusterIP' && !addresses.some(({ value }) => value)
