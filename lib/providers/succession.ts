// Taking a host's records over from another cluster of the fleet, or from someone else, and giving them back.
import { Failure, recordsInWords, type Context, type SavedRecord, type Succession } from '../contract/index.ts'
import { addressesAt, externalDnsTags, ownerIn, ownerTagName, textsAt } from './address-ownership.ts'
import { isSameRecord, type AddressProvider, type Lookup, type OwnerTag, type ZoneRecord } from './address.ts'

type Reading<R extends ZoneRecord> = Pick<AddressProvider<R>, 'otherTags' | 'settingsOf'>

/** How the owner tag of a load balancer's records is compared. */
export const balancerTag = (owner: string): string => `owner ${owner}`

function tagsOn<R extends ZoneRecord>(provider: Reading<R>, zone: Lookup<R>, host: string): OwnerTag<R>[] {
  const ours = textsAt(zone, ownerTagName(host)).flatMap((record) => {
    const owner = ownerIn(record.value)
    return owner ? { record, tag: balancerTag(owner) } : []
  })
  return [
    ...ours,
    ...externalDnsTags(zone, host).map((record) => ({ record, tag: 'external-dns' })),
    ...(provider.otherTags?.(zone, host) ?? []),
  ]
}

export interface Takeover<R> {
  /** The host's address records and all owner tags. */
  records: R[]
  displaced?: SavedRecord[]
  detail: string
}

/** For a host whose records are not simply the driver's own. Returns nothing unless its holder may take them. */
export function takeover<R extends ZoneRecord>(
  provider: Reading<R>,
  zone: Lookup<R>,
  host: { name: string; tag: string; succession?: Succession },
): Takeover<R> | undefined {
  const { name, succession } = host
  if (!succession) return undefined
  const [addresses, tags] = [addressesAt(zone, name), tagsOn(provider, zone, name)]
  const records = [...addresses, ...tags.map(({ record }) => record)]
  const others = tags.filter(({ tag }) => tag !== host.tag)
  const strangers = others.filter(({ tag }) => !succession.tags.includes(tag)).map(({ record }) => record)
  if (others.length > 0 && strangers.length === 0) return { records, detail: 'it leads to a former holder' }
  const foreign = [...addresses, ...strangers]
  if (!succession.mayReplace || foreign.length === 0) return undefined
  const displaced = foreign.map((record) => {
    const { type, value, aliasZone } = record
    return { name: record.name, type, value, aliasZone, settings: provider.settingsOf(record) }
  })
  return { records, displaced, detail: `it replaces ${recordsInWords(foreign)}` }
}

/** Puts back what a holder has replaced. Records that someone else has made since are left alone. */
export function restoring<R extends ZoneRecord>(provider: AddressProvider<R>) {
  return async (host: string, saved: SavedRecord[], tags: string[], context: Context): Promise<void> => {
    const [place] = await provider.zonesOf(context, [{ name: host }])
    const zone = place && (await provider.read(context, place.id, [host]))
    if (!place || !zone) throw new Failure('conflict', `${host} is in no zone of ${provider.title}`)
    const isSaved = (record: R) => saved.some((it) => isSameRecord(it, record))
    const [addresses, found] = [addressesAt(zone, host), tagsOn(provider, zone, host)]
    const ours = found.filter(({ tag }) => tags.includes(tag)).map(({ record }) => record)
    const strangers = ours.length > 0 ? [] : addresses.filter((record) => !isSaved(record))
    if (strangers.length > 0)
      throw new Failure('conflict', `${host} has a DNS record that is not ours: ${recordsInWords(strangers)}`)
    const kept = found.map(({ record }) => record).filter((record) => isSaved(record) && !ours.includes(record))
    await provider.write(context, place.id, [{ from: [...addresses, ...ours, ...kept], to: saved }])
  }
}
