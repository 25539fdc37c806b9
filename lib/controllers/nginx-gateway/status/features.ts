import type { Kind, Reader } from '../../../contract/index.ts'
import {
  BACKEND_TLS_POLICY,
  GRPC_ROUTE,
  LISTENER_SET,
  TCP_ROUTE,
  TLS_ROUTE,
  UDP_ROUTE,
} from '../../../routes/gateway-api/kinds.ts'
import { OptionalKinds } from '../../../routes/gateway-api/optional-kinds.ts'
import { all } from '../../../support/batches.ts'

const of = (prefix: string, names: string[]): string[] => ['', ...names].map((name) => prefix + name)

const ALWAYS = [
  'ReferenceGrant',
  ...of('Gateway', [
    ...['AddressEmpty', 'FrontendClientCertificateValidation', 'FrontendClientCertificateValidationInsecureFallback'],
    ...['HTTPListenerIsolation', 'HTTPSListenerDetectMisdirectedRequests', 'InfrastructurePropagation', 'Port8080'],
    'StaticAddresses',
  ]),
  ...of('HTTPRoute', [
    ...['303RedirectStatusCode', '307RedirectStatusCode', '308RedirectStatusCode', 'BackendProtocolH2C'],
    ...['BackendProtocolWebSocket', 'BackendRequestHeaderModification', 'BackendTimeout', 'CORS'],
    ...['DestinationPortMatching', 'HostRewrite', 'MethodMatching', 'NamedRouteRule', 'ParentRefPort', 'PathRedirect'],
    ...['PathRewrite', 'PortRedirect', 'QueryParamMatching', 'RequestMirror', 'RequestMultipleMirrors'],
    ...['RequestPercentageMirror', 'RequestTimeout', 'ResponseHeaderModification', 'Retry', 'RetryBackendTimeout'],
    ...['RetryConnectionError', 'SchemeRedirect'],
  ]),
]

const WITH_KIND: [Kind, string[]][] = [
  [BACKEND_TLS_POLICY, ['BackendTLSPolicy', 'GatewayBackendClientCertificate']],
  [GRPC_ROUTE, of('GRPCRoute', ['NamedRouteRule'])],
  [LISTENER_SET, ['ListenerSet']],
  [TCP_ROUTE, ['TCPRoute']],
  [TLS_ROUTE, of('TLSRoute', ['ModeMixed', 'ModeTerminate'])],
  [UDP_ROUTE, ['UDPRoute']],
]

/** Those whose conformance tests pass, and whose kinds this cluster does not skip. The specification wants them sorted. */
export async function supportedFeatures(kube: Reader): Promise<string[]> {
  const optional = new OptionalKinds(kube)
  const usable = await all(WITH_KIND.map(async ([kind, names]) => ((await optional.whySkipped(kind)) ? [] : names)))
  return [...ALWAYS, ...usable.flat()].sort()
}
