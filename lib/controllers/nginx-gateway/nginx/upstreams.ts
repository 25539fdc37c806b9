// Where requests and connections are passed to, and how they are shared out.
import type { BackendTls } from '../../../routes/gateway-api/backend-tls.ts'
import { block, SYSTEM_AUTHORITIES } from '../../../support/nginx.ts'
import type { KeyPair } from '../../../support/x509.ts'
import { directivesFor, nameFor, type Blocks, type Values } from './blocks.ts'

/** Every server has a location for each of these. */
export const STATUSES = [404, 500, 503] as const

export interface Upstream {
  /** For whoever reads the configuration or the log. */
  label: string
  /** Each is `address:port`. */
  servers: string[]
  http2?: boolean
  tls?: BackendTls & { client?: KeyPair }
  /** For an ExternalName: its host, and the arguments of the `resolver` that looks it up. */
  external?: { host: string; resolver: string }
  /** A directive that chooses among the servers. */
  balancing?: string
  /** Bytes of memory in which the workers share what they know of the servers. */
  zone?: number
  keepAlive?: Values
}

/** Where a backend's share goes: to an upstream, or to an error. */
export type Backend = Upstream | { status: (typeof STATUSES)[number] }

/** With less, nginx runs out of shared memory and does not start. */
const leastZone = (servers: number): number => 65_536 + 4096 * servers

/**
 * Declares an upstream and returns its name. Idle connections are pooled by upstream, so each way of speaking to a
 * backend has its own. The name starts with the hash, because nginx compares it with every other for each request.
 */
export function declare(upstream: Upstream, shared: Blocks, use: { protocol: string; tries?: number }): string {
  const { label, servers, external, balancing, zone, keepAlive } = upstream
  const { protocol, tries = 0 } = use
  const name = `${nameFor([upstream, use])}_${label}`
  // nginx tries each entry once, and a failed status must not take a server out for every other request.
  const repeats = Math.max(1, Math.ceil(tries / servers.length))
  const options = `${external ? ' resolve' : ''}${tries > 0 ? ' max_fails=0' : ''}`
  const entries = servers.flatMap((server) => Array<string>(repeats).fill(`server ${server}${options};`))
  const isShared = (zone ?? external ?? balancing) !== undefined
  const values = {
    zone: isShared ? `${name} ${Math.max(zone ?? 0, leastZone(entries.length * (external ? 16 : 1)))}` : undefined,
    resolver: external?.resolver,
  }
  const pool = protocol === 'stream' ? [] : directivesFor({ keepalive: 16, ...keepAlive })
  shared.add(
    block(`upstream ${name}`, [...directivesFor(values), ...(balancing ? [balancing] : []), ...entries, ...pool]),
  )
  return name
}

/** Verifies the backend, and shows it the Gateway's own certificate if there is one. */
export function tlsTo({ tls }: Upstream, module: string, shared: Blocks): string[] {
  if (!tls) return []
  const { hostname, authorities, client } = tls
  return directivesFor({
    ssl_verify: 'on',
    ssl_verify_depth: 4,
    ssl_server_name: 'on',
    ssl_name: hostname,
    ssl_trusted_certificate: authorities ? shared.file(authorities, 'crt') : SYSTEM_AUTHORITIES,
    ssl_certificate: client && shared.file(client.cert, 'crt'),
    ssl_certificate_key: client && shared.file(client.key, 'key'),
  }).map((line) => `${module}_${line}`)
}

export interface Share {
  weight: number
  target: string
}

/**
 * Returns the only target, or a variable that picks one by a hash of `source`. nginx takes percentages to two places,
 * refuses 0 and gives what is left to the last entry.
 */
export function split(shares: Share[], source: string, shared: Blocks): string | undefined {
  const [largest, ...others] = shares.filter(({ weight }) => weight > 0).sort((a, b) => b.weight - a.weight)
  if (!largest || others.length === 0) return largest?.target
  const total = shares.reduce((sum, { weight }) => sum + weight, 0)
  const percent = (weight: number) => Math.max(0.01, (100 * weight) / total).toFixed(2)
  const lines = [...others.map(({ weight, target }) => `${percent(weight)}% ${target};`), `* ${largest.target};`]
  const variable = `$split_${nameFor([source, lines])}`
  shared.add(block(`split_clients ${source} ${variable}`, lines))
  return variable
}
