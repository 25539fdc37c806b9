import { jsonOrNothing } from '../../support/json.ts'
import type { Lookup } from '../address.ts'
import type { DnsRecord } from './schemas.ts'

// These formats are STRRL's controller's, to the byte, so that either can take over from the other.
const CONTROLLER = 'strrl.dev/cloudflare-tunnel-ingress-controller'
const TAG_PREFIX = '_ctic_managed.'

/** Where we write a host's tag. */
export const tagName = (host: string): string => TAG_PREFIX + host

/** Where it may be: a coming version of that controller spells a wildcard's asterisk out. */
const tagNames = (host: string): string[] =>
  host.startsWith('*.') ? [tagName(host), tagName(`_wildcard${host.slice(1)}`)] : [tagName(host)]

/** The host that a tag of this name is for. */
export const taggedHost = (name: string): string | undefined =>
  name.startsWith(TAG_PREFIX) ? name.slice(TAG_PREFIX.length).replace(/^_wildcard\./, '*.') : undefined

/** TXT content may be bare, or quoted as in a zone file, where long text is cut into several strings. */
export function unquoted(content: string): string {
  if (!content.startsWith('"')) return content
  const strings = content.slice(1, -1).split(/(?<!\\)"\s+"/)
  const unescaped = (_: string, code: string) => (code.length === 3 ? String.fromCharCode(Number(code)) : code)
  return strings.join('').replace(/\\(\d{3}|.)/g, unescaped)
}

/** How the owner tag of a tunnel's records is compared. */
export const tunnelTag = (tunnel: string): string => `tunnel ${tunnel}`

export const tagContent = (tunnel: string): string => JSON.stringify({ controller: CONTROLLER, tunnel })

/** The tunnel that a TXT record claims its host for. */
export function taggedTunnel({ type, content }: DnsRecord): string | undefined {
  if (type !== 'TXT') return undefined
  const { controller, tunnel } = (jsonOrNothing(unquoted(content.trim())) ?? {}) as Record<string, unknown>
  return controller === CONTROLLER && typeof tunnel === 'string' ? tunnel : undefined
}

/** The TXT records that claim a host for a tunnel. */
export const tunnelClaims = <R extends DnsRecord>(zone: Lookup<R>, host: string): { record: R; tunnel: string }[] =>
  tagNames(host)
    .flatMap((name) => zone.get(name) ?? [])
    .flatMap((record) => {
      const tunnel = taggedTunnel(record)
      return tunnel === undefined ? [] : { record, tunnel }
    })

/** Before its version 0.0.22, that controller tagged a CNAME by this comment alone. */
export const hasOldTag = ({ type, comment }: DnsRecord, tunnel: string): boolean =>
  type === 'CNAME' && comment === `managed by ${CONTROLLER}, tunnel [${tunnel}]`
