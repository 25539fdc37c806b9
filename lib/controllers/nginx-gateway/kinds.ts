import { kindOf } from '../../kube/kinds.ts'
import { BACKEND_TLS_POLICY, GROUP } from '../../routes/gateway-api/kinds.ts'

export const NGINX_PROXY = kindOf('gateway.nginx.org/v1alpha2', 'NginxProxy', 'nginxproxies')

const OF_FABRIC = 'gateway.nginx.org'

/** What NGINX Gateway Fabric acts on and we do not. They are listed to warn before a migration. */
export const UNSUPPORTED_KINDS = [
  kindOf(`${GROUP}/v1`, 'GRPCRoute', 'grpcroutes'),
  kindOf(`${GROUP}/v1`, 'TLSRoute', 'tlsroutes'),
  kindOf(`${GROUP}/v1`, 'TCPRoute', 'tcproutes'),
  kindOf(`${GROUP}/v1`, 'UDPRoute', 'udproutes'),
  kindOf(`${GROUP}/v1`, 'ListenerSet', 'listenersets'),
  BACKEND_TLS_POLICY,
  kindOf(`${OF_FABRIC}/v1alpha1`, 'AuthenticationFilter', 'authenticationfilters'),
  kindOf(`${OF_FABRIC}/v1alpha1`, 'ClientSettingsPolicy', 'clientsettingspolicies'),
  kindOf(`${OF_FABRIC}/v1alpha2`, 'ObservabilityPolicy', 'observabilitypolicies'),
  kindOf(`${OF_FABRIC}/v1alpha1`, 'ProxySettingsPolicy', 'proxysettingspolicies'),
  kindOf(`${OF_FABRIC}/v1alpha1`, 'RateLimitPolicy', 'ratelimitpolicies'),
  kindOf(`${OF_FABRIC}/v1alpha1`, 'SnippetsFilter', 'snippetsfilters'),
  kindOf(`${OF_FABRIC}/v1alpha1`, 'SnippetsPolicy', 'snippetspolicies'),
  kindOf(`${OF_FABRIC}/v1alpha1`, 'UpstreamSettingsPolicy', 'upstreamsettingspolicies'),
  kindOf(`${OF_FABRIC}/v1alpha1`, 'WAFPolicy', 'wafpolicies'),
]
