import { stringify } from 'yaml'
import type { Problem } from '../../contract/index.ts'
import {
  acceptedSpelling,
  originOf,
  parseOrigin,
  withHost,
  writtenHost,
  type Origin,
} from '../../providers/ngrok/url.ts'
import { digest } from '../../support/hash.ts'
import { isLoopback } from '../../support/loopback.ts'
import type { Certificates } from './certificates.ts'
import { metadataText, type AgentEndpoint, type AgentSpec } from './crds.ts'
import { Misconfigured, ngrokProblem } from './problems.ts'
import { SIDECAR_FILES, SIDECAR_PORT, sidecarConfig } from './sidecar.ts'

export const AGENT_FILE = 'ngrok.yml'

/** Of the agent's local API, which has no authentication. Not the usual 4040, because no upstream may use this port. */
export const WEB_PORT = 40404

export interface AgentInputs {
  uid: string
  spec: AgentSpec
  policy?: object
  certificates: Certificates
  authtoken: string
  pooling: boolean
  /** The endpoint's namespace, unless the agent runs in it. */
  serviceNamespace?: string
}

/** One version of an agent's configuration. */
export interface AgentConfig {
  /** Changes exactly when a file does. */
  hash: string
  /** The name under which ngrok will list the endpoint. */
  entry: string
  files: Record<string, string>
}

/** The agent would also serve `file://` upstreams, or its own API, and either would give away the authtoken. */
function upstreamOf({ upstream }: { upstream?: { url?: string } }): Origin {
  const refuse = (problem: string) => new Misconfigured('InvalidUpstream', 'spec.upstream.url', ` ${problem}`)
  const origin = upstream?.url === undefined ? 'is missing' : parseOrigin(upstream.url)
  if (typeof origin === 'string') throw refuse(origin)
  if (!origin.host || origin.host.startsWith('*')) throw refuse('needs a host')
  if (origin.scheme === 'tcp' && !origin.port) throw refuse('is a tcp:// URL, which needs a port')
  if (origin.port === WEB_PORT || origin.port === SIDECAR_PORT)
    throw refuse(`has the port ${origin.port}, which the agent's pod keeps for itself`)
  return origin
}

/** A bare name means a Service beside the endpoint, but the agent's resolver would look beside the agent. */
function completedUpstream({ spec, serviceNamespace }: AgentInputs): Origin & { url: string } {
  const { url } = spec.upstream
  const origin = upstreamOf(spec)
  const isBare = /^[a-z0-9_-]+$/.test(origin.host) && !isLoopback(origin.host) && !writtenHost(url).endsWith('.')
  if (!isBare || !serviceNamespace) return { ...origin, url }
  const host = `${origin.host}.${serviceNamespace}`
  return { ...origin, host, url: withHost(url, host) }
}

/** Not without a client certificate, nor when the upstream has no TLS handshake to present one in. */
function needsSidecar({ upstream, clientCertificateRefs: { length } = [] }: AgentSpec): boolean {
  return length > 1 || (length === 1 && ['https', 'tls'].includes(originOf(upstream.url)?.scheme ?? ''))
}

function sidecarObstacle(
  { url, upstream, clientCertificateRefs = [] }: AgentSpec,
  { scheme }: Origin,
): string | undefined {
  if (clientCertificateRefs.length > 1) return 'several client certificates are not supported: name only one'
  if (scheme === 'tls' || ['tcp', 'tls'].includes(originOf(url)?.scheme ?? ''))
    return 'a client certificate can be presented only from an HTTP or HTTPS endpoint to an https:// upstream'
  if (upstream.protocol === 'http2') return 'a client certificate is not supported with spec.upstream.protocol http2'
  return (
    upstream.proxyProtocolVersion && 'a client certificate is not supported with spec.upstream.proxyProtocolVersion'
  )
}

/** Throws `Misconfigured` for whatever the agent and its sidecar cannot do. */
export function checkAgentSpec(spec: AgentSpec | undefined): asserts spec is AgentSpec {
  if (!spec) throw new Misconfigured('InvalidEndpoint', 'spec', ' is missing')
  const refuse = (field: string, rest: string) => new Misconfigured('UnsupportedTLSSetting', field, rest)
  const upstream = upstreamOf(spec)
  const obstacle = needsSidecar(spec) && sidecarObstacle(spec, upstream)
  if (obstacle) throw refuse('spec.clientCertificateRefs', `: ${obstacle}`)
  if (spec.tlsTermination && originOf(spec.url)?.scheme !== 'tls')
    throw refuse('spec.tlsTermination', ' needs a tls:// URL in spec.url')
  if (spec.tlsTermination?.mutualTLS?.mode === 'request')
    throw refuse(
      'spec.tlsTermination.mutualTLS.mode',
      ': request is not supported: the agent can only require a certificate',
    )
}

function upstreamInOwnPod(object: AgentEndpoint): Problem[] {
  if (!isLoopback(originOf(object.spec?.upstream.url ?? '')?.host ?? '')) return []
  const field = 'spec.upstream.url'
  const message = `${field} is an address in the agent's own pod, where no application runs: name a Service`
  return [ngrokProblem('UpstreamInOwnPod', object, message, { field })]
}

function unusedCertificates(object: AgentEndpoint): Problem[] {
  if (!object.spec?.clientCertificateRefs?.length || needsSidecar(object.spec)) return []
  const field = 'spec.clientCertificateRefs'
  const message = `${field} has no effect, because spec.upstream.url is not https://`
  return [ngrokProblem('ClientCertificateUnused', object, message, { field })]
}

/** For a spec that has passed `checkAgentSpec`. */
export const agentWarnings = (object: AgentEndpoint): Problem[] => [
  ...upstreamInOwnPod(object),
  ...unusedCertificates(object),
]

function sidecarFiles(inputs: AgentInputs): Record<string, string> | undefined {
  const { spec, certificates } = inputs
  const [client] = certificates.clients
  if (!client || !needsSidecar(spec)) return undefined
  const { config, cert, key } = SIDECAR_FILES
  return { [config]: sidecarConfig(completedUpstream(inputs)), [cert]: client.cert, [key]: client.key }
}

function termination({ certificates: { server, authorities } }: AgentInputs): object | undefined {
  if (!server) return undefined
  return {
    server_certificate: server.cert,
    server_private_key: server.key,
    mutual_tls_certificate_authorities: authorities && [authorities],
  }
}

/** The spec must have passed `checkAgentSpec`. */
export function agentConfig(inputs: AgentInputs): AgentConfig {
  const { uid, spec, policy, authtoken, pooling } = inputs
  const { protocol, proxyProtocolVersion } = spec.upstream
  const sidecar = sidecarFiles(inputs)
  const agent = {
    authtoken,
    web_addr: `127.0.0.1:${WEB_PORT}`,
    log: 'stdout',
    log_format: 'json',
    inspect_db_size: -1,
    update_check: false,
    remote_management: false,
    console_ui: false,
  }
  const endpoint = {
    url: acceptedSpelling(spec.url),
    description: spec.description,
    metadata: metadataText(spec.metadata),
    bindings: spec.bindings?.length ? spec.bindings : undefined,
    pooling_enabled: pooling || undefined,
    upstream: {
      url: sidecar ? `http://127.0.0.1:${SIDECAR_PORT}` : completedUpstream(inputs).url,
      protocol,
      proxy_protocol: proxyProtocolVersion && Number(proxyProtocolVersion),
    },
    traffic_policy: policy,
    agent_tls_termination: termination(inputs),
  }
  const hash = digest([uid, agent, endpoint, sidecar], 10)
  const entry = `${uid}-${hash}`
  // Written as YAML 1.1, so that a string such as `no` is quoted, and is a string to a reader of either version.
  const options = { version: '1.1', lineWidth: 0, aliasDuplicateObjects: false, sortMapEntries: true } as const
  const config = stringify({ version: 3, agent, endpoints: [{ name: entry, ...endpoint }] }, options)
  return { hash, entry, files: { [AGENT_FILE]: config, ...sidecar } }
}
