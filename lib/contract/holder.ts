// A host has one holder in the fleet. The other clusters that want it are its standbys.
import type { Key } from './change.ts'
import type { Outputs } from './resource.ts'

/** What a cluster would publish a host with. */
export interface Terms {
  /** Its owner tag, as the drivers compare them. */
  tag: string
  /** `namespace/name` of the object that puts a login in front of the host. */
  login?: string
}

/** A key's word that it has the host's route in place, and lacks only the DNS record. */
export interface Offer extends Terms {
  key: Key
  since: number
}

/** A DNS record that was not ours, with all that it takes to make it again. */
export interface SavedRecord {
  name: string
  type: string
  value: string
  /** For an alias, the id of the zone that its value is in. */
  aliasZone?: string
  /** Its lifetime and the like, in the provider's own fields. */
  settings?: Outputs
}

export const recordsInWords = (records: SavedRecord[]): string =>
  records.map(({ type, name, value }) => (type === 'TXT' ? `TXT ${name}` : `${type} ${value}`)).join(', ')

export type MoveCause = 'move' | 'deletion' | 'failover'

/** Who holds a host in one provider account, and who else wants it. */
export interface Holding {
  host: string
  account: string
  holder?: string
  /** Rises with every change of holder. A decision that was made at an earlier one is void. */
  generation: number
  /** The holder's is among them. */
  offers: Offer[]
  /** How it came to its holder, unless that was the first. */
  moved?: { from?: string; cause: MoveCause; at: number }
  /** When DNS was seen to follow the holder. Absent while the host is on its way. */
  settledAt?: number
  /** The keys that requests may still reach. They keep their routes. */
  former: Key[]
  /** The owner tags of its holders, past and present. */
  tags: { cluster: string; tag: string }[]
  /** Who is writing its DNS records. Providers have no conditional write, so nobody else may meanwhile. */
  lock?: { by: string; at: number; until: number }
  /** The holder may take the place of a record that is not the fleet's. */
  mayReplace?: boolean
  replaced?: SavedRecord[]
  /** The clusters that it has failed over from. Only an operator sends it back to one. */
  failedFrom?: string[]
}

/** Which records a host's holder may take over, besides its own. */
export interface Succession {
  /** Those with one of these owner tags. */
  tags: string[]
  /** Any at all. The driver then returns them as `displaced`. */
  mayReplace?: boolean
}
