import { messageOf, type Context, type KeyedRecord, type Survey } from '../../contract/index.ts'
import { hostOfOwnerTag, ownerIn } from '../../providers/address-ownership.ts'
import type { AddressOutputs } from '../../providers/address.ts'
import { all, inParallel } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { isInDomain } from '../../support/names.ts'
import { ownerOf, type Setup } from './desired-state.ts'

/** A domain that has hosts needs no look, because they report a missing zone themselves. */
async function domainsWithoutZone(hosts: string[], context: Context, { settings, provider }: Setup): Promise<string[]> {
  const unused = settings.domains.filter((name) => !hosts.some((host) => isInDomain(host, name)))
  const asked = unused.map((name) => ({ name }))
  try {
    const zones = asked.length > 0 ? await provider.zonesOf(context, asked) : []
    return unused.filter((_, i) => !zones[i]).map((name) => `${name} of dns.domains is in no zone of ${provider.title}`)
  } catch (error) {
    return [`The zones of dns.domains could not be listed: ${messageOf(error)}`]
  }
}

/** Only a lost table leaves these. They are not deleted, since a Gateway whose spec is invalid may still serve them. */
async function orphans(records: KeyedRecord[], context: Context, { provider }: Setup): Promise<string[]> {
  const known = new Set(records.map(({ name }) => name))
  const zoneIds = unique(records.flatMap(({ outputs }) => (outputs as Partial<AddressOutputs>).zoneId ?? []))
  const owner = await ownerOf(context.cluster, context.kube)
  const tagged = await inParallel(zoneIds, async (zoneId) => {
    // The hosts of a zone that cannot be read report that themselves.
    const zone = await provider.read(context, zoneId, []).catch(() => undefined)
    const tags = [...(zone?.values() ?? [])].flat().filter(({ value }) => ownerIn(value) === owner)
    return tags.flatMap(({ name }) => hostOfOwnerTag(name) ?? [])
  })
  const unknown = tagged.flat().filter((host) => !known.has(host))
  return unknown.map((host) => `The DNS records of ${host} have our owner tag, but are not in the table`)
}

export async function survey(records: KeyedRecord[], context: Context, setup: Setup): Promise<Survey> {
  const own = records.filter(({ type }) => type === setup.provider.type.type)
  const hosts = own.map(({ name }) => name)
  return { findings: (await all([domainsWithoutZone(hosts, context, setup), orphans(own, context, setup)])).flat() }
}
