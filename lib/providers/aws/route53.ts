import type { ListResourceRecordSetsRequest, Route53 } from '@aws-sdk/client-route-53'
import type { z } from 'zod'
import { Failure, type Context } from '../../contract/index.ts'
import { canonicalHost } from '../../support/names.ts'
import { ignoring } from '../failures.ts'
import type { DnsHost, DnsZone } from '../validation-driver.ts'
import { callChecked } from './call.ts'
import { changed, recordPage, zonePage, type RecordSet } from './replies.ts'
import { clientOptions, type AwsAccess } from './sdk.ts'

const ACCOUNT = { id: 'route53' }
const TTL = 300

type Send = (client: Route53, options: { abortSignal: AbortSignal }) => Promise<unknown>

function targetsIn(sets: RecordSet[]): [string, string][] {
  return sets
    .filter(({ Type }) => Type === 'CNAME')
    .map(({ Name, ResourceRecords = [] }) => [Name, canonicalHost(ResourceRecords[0]?.Value ?? '')])
}

/** A change that is refused has met a record at that name, which is no fault of the spec. */
function asConflict(error: unknown): never {
  if (!(error instanceof Failure) || error.reason !== 'InvalidChangeBatch') throw error
  throw new Failure('conflict', error.message, { reason: error.reason })
}

/** Validation records in the account's public hosted zones. */
export class Route53Host implements DnsHost {
  readonly name = 'route53'
  #client?: Route53

  constructor(
    private readonly access: AwsAccess,
    /** Nobody asked for Route 53 by name, so having no right to it only means that the zones are elsewhere. */
    private readonly optional: boolean,
  ) {}

  async zoneOf(context: Context, name: string): Promise<DnsZone | undefined> {
    const ifDenied = ignoring(...(this.optional ? ['AccessDenied', 'AccessDeniedException'] : []))
    const zones = await context.once('route53/zones', () => this.#zones(context).catch(ifDenied))
    return zones?.find((zone) => name.endsWith(`.${zone.name}`))
  }

  async target(context: Context, { id }: DnsZone, name: string): Promise<string | undefined> {
    const listing = context.sweeping ? await context.once(`route53/${id}`, () => this.#targets(context, id)) : undefined
    if (listing?.has(name)) return listing.get(name)
    const input = { HostedZoneId: id, StartRecordName: `${name}.`, StartRecordType: 'CNAME', MaxItems: 1 } as const
    return new Map(targetsIn((await this.#records(context, input)).ResourceRecordSets)).get(name)
  }

  async add(context: Context, zone: DnsZone, name: string, Value: string): Promise<void> {
    const ResourceRecordSet = {
      Name: `${name}.`,
      Type: 'CNAME' as const,
      TTL,
      ResourceRecords: [{ Value: `${Value}.` }],
    }
    const input = {
      HostedZoneId: zone.id,
      // Unlike an upsert, this cannot overwrite a record that the read before it missed.
      ChangeBatch: { Changes: [{ Action: 'CREATE' as const, ResourceRecordSet }] },
    }
    const send: Send = (dns, how) => dns.changeResourceRecordSets(input, how)
    await this.#call(context, 'ChangeResourceRecordSets', send, changed).catch(asConflict)
  }

  /** The longest name first. */
  async #zones(context: Context): Promise<DnsZone[]> {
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

  async #targets(context: Context, HostedZoneId: string): Promise<Map<string, string>> {
    const targets: [string, string][] = []
    let input: ListResourceRecordSetsRequest = { HostedZoneId }
    for (;;) {
      const page = await this.#records(context, input)
      targets.push(...targetsIn(page.ResourceRecordSets))
      if (!page.IsTruncated) return new Map(targets)
      input = {
        HostedZoneId,
        StartRecordName: page.NextRecordName,
        StartRecordType: page.NextRecordType,
        StartRecordIdentifier: page.NextRecordIdentifier,
      }
    }
  }

  #records(context: Context, input: ListResourceRecordSetsRequest) {
    return this.#call(
      context,
      'ListResourceRecordSets',
      (dns, how) => dns.listResourceRecordSets(input, how),
      recordPage,
    )
  }

  async #call<T>(context: Context, name: string, send: Send, schema: z.ZodType<T>): Promise<T> {
    const sdk = await import('@aws-sdk/client-route-53')
    const client = (this.#client ??= new sdk.Route53(clientOptions(this.access)))
    const call = { service: 'Route 53', account: ACCOUNT, name, write: name.startsWith('Change') }
    return callChecked(context, call, (options) => send(client, options), schema)
  }
}
