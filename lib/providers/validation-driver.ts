import {
  cloudType,
  type Account,
  type Context,
  type Driver,
  type Item,
  type Observation,
  type Operation,
  type Outcome,
  type Typed,
} from '../contract/index.ts'
import { all, eachAlone } from '../support/batches.ts'
import type { DnsZone } from './zones.ts'

/** A DNS provider that can hold validation records. Names and values are in lower case, with no final dot. */
export interface DnsHost {
  name: string
  /** The public zone that is closest to the name. */
  zoneOf(context: Context, name: string): Promise<DnsZone | undefined>
  /** The target of the CNAME at the name. */
  target(context: Context, zone: DnsZone, name: string): Promise<string | undefined>
  add(context: Context, zone: DnsZone, name: string, value: string): Promise<void>
}

export type ValidationSpec = { value: string }

/** `host` is `manual` when no zone was found, and the record is the user's to create. `lostZone` held it until then. */
type ValidationOutputs = { type: 'CNAME'; value: string; host: string; zone?: string; lostZone?: string }

export const VALIDATION: Typed<ValidationOutputs> = 'validation-record'
export const validationType = cloudType(VALIDATION, 'certificate', 'Validation record')

export const MANUAL = 'manual'

type Place = { host: DnsHost; zone: DnsZone }

const outputsFor = ({ value }: ValidationSpec, place: Place | undefined): ValidationOutputs => ({
  type: 'CNAME',
  value,
  host: place?.host.name ?? MANUAL,
  zone: place?.zone.name,
})

/**
 * The CNAME records that prove control of a domain. One record serves every certificate of the AWS account for that
 * domain, in any region and whoever asked for it, so they are only ever added.
 */
export function validationDriver(account: Account, hosts: DnsHost[]): Driver<ValidationSpec, ValidationOutputs> {
  async function placeOf(context: Context, name: string): Promise<Place | undefined> {
    const places = await all(hosts.map(async (host) => ({ host, zone: await host.zoneOf(context, name) })))
    return places
      .filter((place): place is Place => place.zone !== undefined)
      .sort((a, b) => b.zone.name.length - a.zone.name.length)[0]
  }

  async function observe(
    { name, spec, record }: Item<ValidationSpec, ValidationOutputs>,
    context: Context,
  ): Promise<Observation<ValidationOutputs>> {
    if (!spec) return { absent: true }
    const place = await placeOf(context, name)
    const outputs = outputsFor(spec, place)
    if (!place) {
      if (!record?.origin) return { absent: true, outputs }
      const lostZone = record.outputs.zone ?? record.outputs.lostZone
      return { ownership: 'ours', matches: true, outputs: { ...outputs, lostZone } }
    }
    const target = await place.host.target(context, place.zone, name)
    if (target === undefined) return { absent: true, outputs }
    if (target === spec.value) return { ownership: 'adoptable', matches: true, outputs }
    const detail = `The validation record ${name} points to ${target}, and must point to ${spec.value}`
    return { ownership: 'foreign', matches: false, outputs, detail }
  }

  async function apply(write: Operation<ValidationSpec>, context: Context): Promise<Outcome<ValidationOutputs>> {
    if (write.action === 'delete') return 'gone'
    const place = await placeOf(context, write.name)
    await place?.host.add(context, place.zone, write.name, write.spec.value)
    return { outputs: outputsFor(write.spec, place) }
  }

  return {
    ...validationType,
    account,
    // Route 53 takes five calls a second.
    observe: (items, context) => eachAlone(items, (item) => observe(item, context), 1),
    apply: (writes, context) => eachAlone(writes, (write) => apply(write, context), 1),
  }
}
