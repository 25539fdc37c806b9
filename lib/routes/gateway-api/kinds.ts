import type { KubeObject } from '../../contract/index.ts'
import { kindOf } from '../../kube/kinds.ts'

export const GROUP = 'gateway.networking.k8s.io'

export const GATEWAY_CLASS = kindOf(`${GROUP}/v1`, 'GatewayClass', 'gatewayclasses', 'cluster')
export const GATEWAY = kindOf(`${GROUP}/v1`, 'Gateway', 'gateways')
export const HTTP_ROUTE = kindOf(`${GROUP}/v1`, 'HTTPRoute', 'httproutes')
export const GRPC_ROUTE = kindOf(`${GROUP}/v1`, 'GRPCRoute', 'grpcroutes')
export const TLS_ROUTE = kindOf(`${GROUP}/v1`, 'TLSRoute', 'tlsroutes')
export const TCP_ROUTE = kindOf(`${GROUP}/v1`, 'TCPRoute', 'tcproutes')
export const UDP_ROUTE = kindOf(`${GROUP}/v1`, 'UDPRoute', 'udproutes')
export const LISTENER_SET = kindOf(`${GROUP}/v1`, 'ListenerSet', 'listenersets')
/** Every release of the Gateway API serves this version; only recent ones serve `v1` too. */
export const REFERENCE_GRANT = kindOf(`${GROUP}/v1beta1`, 'ReferenceGrant', 'referencegrants')
export const BACKEND_TLS_POLICY = kindOf(`${GROUP}/v1`, 'BackendTLSPolicy', 'backendtlspolicies')

export const ROUTE_KINDS = [HTTP_ROUTE, GRPC_ROUTE, TLS_ROUTE, TCP_ROUTE, UDP_ROUTE]

/** A TCPRoute or a UDPRoute serves a port, whatever name leads there. */
export const servesHosts = ({ kind }: KubeObject): boolean => kind !== TCP_ROUTE.kind && kind !== UDP_ROUTE.kind
