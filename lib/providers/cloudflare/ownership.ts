import type { DnsRecord } from './dns.ts'

// These formats are STRRL's controller's, to the byte, so that either can take over from the other.
const CONTROLLER = 'strrl.dev/cloudflare-tunnel-ingress-controller'
export const TAG_PREFIX = '_ctic_managed.'

export const tagContent = (tunnel: string): string => JSON.stringify({ controller: CONTROLLER, tunnel })

/** The tunnel that a TXT record claims its host for. Cloudflare's dashboard wraps the content in quotes. */
export function taggedTunnel({ type, content }: DnsRecord): string | undefined {
  if (type !== 'TXT') return undefined
  const bare = content.startsWith('"') ? content.slice(1, -1).replaceAll('\\"', '"') : content
  try {
    const { controller, tunnel } = JSON.parse(bare) as { controller?: unknown; tunnel?: unknown }
    return controller === CONTROLLER && typeof tunnel === 'string' ? tunnel : undefined
  } catch {
    return undefined
  }
}

/** Before its version 0.0.22, that controller tagged a CNAME by this comment alone. */
export const hasOldTag = ({ type, comment }: DnsRecord, tunnel: string): boolean =>
  type === 'CNAME' && comment === `managed by ${CONTROLLER}, tunnel [${tunnel}]`
