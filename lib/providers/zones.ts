// What the DNS drivers share about the zone that a name is in.
import { Failure } from '../contract/index.ts'
import { unique } from '../support/collections.ts'

export interface DnsZone {
  id: string
  name: string
}

/** The outputs that say where a host's records are. */
export type InZone = {
  zoneId: string
  /** The zones that the host had records in before. */
  formerZoneIds?: string[]
}

/** For a host that now belongs in this zone. The zones on record become former ones, which are cleared when it goes. */
export function inZone(zoneId: string, recorded: Partial<InZone> = {}): InZone {
  const former = unique([recorded.formerZoneIds ?? [], recorded.zoneId ?? []].flat()).filter((id) => id !== zoneId)
  return { zoneId, ...(former.length > 0 && { formerZoneIds: former }) }
}

export const NO_ZONE = 'NoZone'

/** `provider` is such as "the Cloudflare account". */
export const noZone = (host: string, provider: string): Failure =>
  new Failure('conflict', `${host} is in no zone of ${provider}`, { reason: NO_ZONE })
