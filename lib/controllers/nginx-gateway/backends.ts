// From a Service that a route names to the upstream that nginx passes to.
import { isIP } from 'node:net'
import { placeOf, type Problem, type Reader } from '../../contract/index.ts'
import { ipAddresses, readyEndpoints, socket } from '../../routes/endpoints.ts'
import type { Certificate } from '../../routes/gateway-api/certificates.ts'
import type { RouteRule, ServiceBackend, Unresolved } from '../../routes/model.ts'
import { routeProblem } from '../../routes/problems.ts'
import { OBJECT_NAME } from '../../support/names.ts'
import type { Front } from './nginx/front.ts'
import type { Backend, Upstream } from './nginx/upstreams.ts'
import type { GatewayPolicies } from './policies/index.ts'
import { gatewayProblem } from './problems.ts'
import type { ProxySpec } from './proxy-schema.ts'
import type { Settings } from './settings.ts'

/** What a Gateway brings to each of its routes. */
export interface RouteContext {
  kube: Reader
  policies: GatewayPolicies
  proxy: ProxySpec
  front: Front
  settings: Pick<Settings, 'externalNames' | 'headerVariables'>
  /** What it shows to backends over TLS, or why it cannot. */
  clientCertificate?: Certificate | Problem
}

export type Reached = Backend & { problem?: Problem }

/** `requests` are nginx's own, `decrypted` is what a client sent inside TLS, and `untouched` is the client's very bytes. */
export type Cargo = 'requests' | 'decrypted' | 'untouched'

interface Refusal {
  code: 'ExternalNameBackend' | 'UnsupportedBackendProtocol' | 'BackendNeedsTLS'
  missing?: boolean
  why: string
}

/** Returns the arguments of a `resolver`. A name among them would be looked up as nginx starts, and might stop it. */
function resolverOf({ dnsResolver }: ProxySpec): string | undefined {
  const { addresses = [], cacheTTL = '', disableIPv6 } = dnsResolver ?? {}
  const sockets = addresses.flatMap(({ value = '' }) => (isIP(value) && !value.includes('%') ? socket(value, 53) : []))
  const options = [
    ...(/^\d{1,4}[smh]?$/.test(cacheTTL) ? [`valid=${cacheTTL}`] : []),
    ...(disableIPv6 ? ['ipv6=off'] : []),
  ]
  return sockets.length > 0 ? [...sockets, ...options].join(' ') : undefined
}

function externalName(
  { service, port }: ServiceBackend,
  { settings, proxy }: RouteContext,
): Partial<Upstream> | Refusal {
  const refuse = (why: string): Refusal => ({ code: 'ExternalNameBackend', why: `is an ExternalName, ${why}` })
  const [host, resolver] = [service.spec?.externalName?.replace(/\.$/, '') ?? '', resolverOf(proxy)]
  if (!settings.externalNames) return refuse('which needs the setting nginxGateway.externalNames')
  if (!resolver)
    return {
      ...refuse("which needs an IP address in dnsResolver.addresses of the Gateway's NginxProxy"),
      missing: true,
    }
  if (!OBJECT_NAME.test(host)) return refuse('and not a valid one')
  return { servers: [`${host}:${port.port}`], external: { host, resolver } }
}

async function protocolOf(
  backend: ServiceBackend,
  cargo: Cargo,
  context: RouteContext,
): Promise<Partial<Upstream> | Refusal> {
  if (cargo === 'untouched') return {}
  const { appProtocol = '', port } = backend.port
  const { clientCertificate: client, policies } = context
  const tls = await policies.backendTls.of(backend)
  const needsTls = (why: string, missing?: boolean): Refusal => ({
    code: 'BackendNeedsTLS',
    why: `is to be reached over TLS, but ${why}`,
    missing,
  })
  // The policy's own Problem says whether it is wrong, or only lacks something.
  if (typeof tls === 'string') return needsTls(tls, true)
  if (cargo === 'decrypted') return tls ? needsTls('a BackendTLSPolicy is not supported for a TLSRoute') : {}
  if (tls && client && 'code' in client)
    return needsTls(`the Gateway has no client certificate: ${client.message}`, client.missing)
  if (!tls && ['kubernetes.io/wss', 'https'].includes(appProtocol))
    return {
      code: 'UnsupportedBackendProtocol',
      why: `speaks ${appProtocol} on port ${port}, which needs a BackendTLSPolicy`,
    }
  const shown = client && 'cert' in client ? client : undefined
  return { tls: tls && { ...tls, client: shown }, http2: appProtocol === 'kubernetes.io/h2c' || undefined }
}

export async function reach(
  { source, field }: RouteRule,
  resolved: ServiceBackend | Unresolved,
  cargo: Cargo,
  context: RouteContext,
): Promise<Reached> {
  const details = { field: `${field}.backendRefs` }
  if ('code' in resolved)
    return { status: 500, problem: routeProblem(resolved.code, source, resolved.message, details) }
  const { service, port } = resolved
  const refuse = ({ code, why, missing }: Refusal): Reached => {
    return {
      status: 500,
      problem: gatewayProblem(code, source, `The Service ${placeOf(service.metadata)} ${why}`, { ...details, missing }),
    }
  }
  const external = service.spec?.type === 'ExternalName' ? externalName(resolved, context) : {}
  if ('code' in external) return refuse(external)
  const protocol = await protocolOf(resolved, cargo, context)
  if ('code' in protocol) return refuse(protocol)

  const { perPod, ...options } = cargo === 'requests' ? context.policies.upstreamOf(service) : { perPod: false }
  const servers = external.servers ?? (await (perPod ? readyEndpoints : ipAddresses)(context.kube, resolved))
  const { namespace = '', name } = service.metadata
  return servers.length > 0
    ? { label: `${namespace}_${name}_${port.port}`, ...options, ...protocol, ...external, servers }
    : { status: 503 }
}
