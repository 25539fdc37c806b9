import type { Change, ListResourceRecordSetsRequest, Route53, RRType } from '@aws-sdk/client-route-53'
import type { z } from 'zod'
import { Failure, type Context } from '../../contract/index.ts'
import { isInDomain } from '../../support/names.ts'
import type { DnsZone } from '../zones.ts'
import { changed, recordPage, zonePage, type RecordSet } from './replies.ts'
import { callAws, clientOptions, type AwsAccess } from './sdk.ts'

export type { Change, RecordSet }

/** The reason of a change that does not fit the zone: it creates what exists, or deletes what is no longer so. */
export const REFUSED_CHANGE = 'InvalidChangeBatch'

/** For `catch`. A change that is refused has met a record at that name, which is no fault of the spec. */
export function asConflict(error: unknown): never {
  if (!(error instanceof Failure) || error.reason !== REFUSED_CHANGE) throw error
  throw new Failure('conflict', error.message, { reason: error.reason })
}

type Send = (client: Route53, options: { abortSignal: AbortSignal }) => Promise<unknown>

/** The public hosted zones of the AWS account, and their record sets. Names are in lower case, with no final dot. */
export class Route53Dns {
  readonly account = { id: 'route53' }
  #client?: Route53

  constructor(private readonly access: AwsAccess) {}

  /** As they are listed in this pass, the longest name first. */
  zones(context: Context): Promise<DnsZone[]> {
    return context.once('route53/zones', () => this.#listZones(context))
  }

  /** The zone that is closest to the name. */
  async zoneOf(context: Context, name: string): Promise<DnsZone | undefined> {
    return (await this.zones(context)).find((zone) => isInDomain(name, zone.name))
  }

  /** Always a new read. */
  async recordSet(context: Context, zoneId: string, name: string, type: RRType): Promise<RecordSet | undefined> {
    const input = { HostedZoneId: zoneId, StartRecordName: `${name}.`, StartRecordType: type, MaxItems: 1 }
    const { ResourceRecordSets } = await this.#page(context, input)
    return ResourceRecordSets.find(({ Name, Type }) => Name === name && Type === type)
  }

  /** As they are listed in this pass. */
  everyRecordSet(context: Context, zoneId: string): Promise<RecordSet[]> {
    return context.once(`route53/${zoneId}`, () => this.#listRecordSets(context, zoneId))
  }

  /** All of it happens, or none. */
  async change(context: Context, zoneId: string, Changes: Change[]): Promise<void> {
    context.forget(`route53/${zoneId}`)
    const send: Send = (dns, how) =>
      dns.changeResourceRecordSets({ HostedZoneId: zoneId, ChangeBatch: { Changes } }, how)
    await this.#call(context, 'ChangeResourceRecordSets', send, changed)
  }

  async #listZones(context: Context): Promise<DnsZone[]> {
    const zones: DnsZone[] = []
    let Marker: string | undefined
    do {
      const input = { Marker }
      const page = await this.#call(context, 'ListHostedZones', (dns, how) => dns.listHostedZones(input, how), zonePage)
      for (const { Id, Name, Config } of page.HostedZones) if (!Config?.PrivateZone) zones.push({ id: Id, name: Name })
      Marker = page.IsTruncated ? page.NextMarker : undefined
    } while (Marker)
    return zones.sort((a, b) => b.name.length - a.name.length)
  }

  async #listRecordSets(context: Context, HostedZoneId: string): Promise<RecordSet[]> {
    const sets: RecordSet[] = []
    let input: ListResourceRecordSetsRequest = { HostedZoneId }
    for (;;) {
      const page = await this.#page(context, input)
      sets.push(...page.ResourceRecordSets)
      if (!page.IsTruncated) return sets
      input = {
        HostedZoneId,
        StartRecordName: page.NextRecordName,
        StartRecordType: page.NextRecordType,
        StartRecordIdentifier: page.NextRecordIdentifier,
      }
    }
  }

  #page(context: Context, input: ListResourceRecordSetsRequest) {
    const send: Send = (dns, how) => dns.listResourceRecordSets(input, how)
    return this.#call(context, 'ListResourceRecordSets', send, recordPage)
  }

  async #call<T>(context: Context, name: string, send: Send, schema: z.ZodType<T>): Promise<T> {
    const sdk = await import('@aws-sdk/client-route-53')
    const client = (this.#client ??= new sdk.Route53(clientOptions(this.access)))
    const call = { service: 'Route 53', account: this.account, name, write: name.startsWith('Change') }
    return callAws(context, call, (options) => send(client, options), schema)
  }
}
