import { kindOf } from '../../kube/kinds.ts'
import { BACKEND_TLS_POLICY, HTTP_ROUTE, LISTENER_SET, ROUTE_KINDS } from '../../routes/gateway-api/kinds.ts'

const OF_FABRIC = 'gateway.nginx.org'
const alpha = (kind: string, resource: string) => kindOf(`${OF_FABRIC}/v1alpha1`, kind, resource)

export const NGINX_PROXY = kindOf(`${OF_FABRIC}/v1alpha2`, 'NginxProxy', 'nginxproxies')
export const AUTHENTICATION_FILTER = alpha('AuthenticationFilter', 'authenticationfilters')
export const CLIENT_SETTINGS_POLICY = alpha('ClientSettingsPolicy', 'clientsettingspolicies')
export const PROXY_SETTINGS_POLICY = alpha('ProxySettingsPolicy', 'proxysettingspolicies')
export const RATE_LIMIT_POLICY = alpha('RateLimitPolicy', 'ratelimitpolicies')
export const UPSTREAM_SETTINGS_POLICY = alpha('UpstreamSettingsPolicy', 'upstreamsettingspolicies')

/** Not supported. Either may be what guards a route, so the routes that they target answer 500. */
export const GUARD_POLICIES = [alpha('SnippetsPolicy', 'snippetspolicies'), alpha('WAFPolicy', 'wafpolicies')]

/** Not supported either. They are only listed, to warn before a migration. */
export const IGNORED_KINDS = [
  kindOf(`${OF_FABRIC}/v1alpha2`, 'ObservabilityPolicy', 'observabilitypolicies'),
  alpha('SnippetsFilter', 'snippetsfilters'),
]

/** Each is skipped where its CRD or the rights to it are missing. */
export const OPTIONAL_KINDS = [
  ...ROUTE_KINDS.filter((kind) => kind !== HTTP_ROUTE),
  LISTENER_SET,
  BACKEND_TLS_POLICY,
  AUTHENTICATION_FILTER,
  CLIENT_SETTINGS_POLICY,
  PROXY_SETTINGS_POLICY,
  RATE_LIMIT_POLICY,
  UPSTREAM_SETTINGS_POLICY,
]
