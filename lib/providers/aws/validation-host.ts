import { canonicalHost } from '../../support/names.ts'
import { ignoring } from '../failures.ts'
import type { DnsHost } from '../validation-driver.ts'
import { asConflict, type Route53Dns } from './route53.ts'

const TTL = 300

/**
 * Validation records in the account's public hosted zones. When it is `optional`, nobody asked for Route 53 by name, so
 * having no right to it only means that the zones are elsewhere.
 */
export function route53Host(dns: Route53Dns, optional: boolean): DnsHost {
  const ifDenied = ignoring(...(optional ? ['AccessDenied', 'AccessDeniedException'] : []))
  return {
    name: 'route53',
    async zoneOf(context, name) {
      const zones = await context.once('route53/validation zones', () => dns.zones(context).catch(ifDenied))
      return zones?.find((zone) => name.endsWith(`.${zone.name}`))
    },
    async target(context, zone, name) {
      const listing = context.sweeping ? await dns.everyRecordSet(context, zone.id) : []
      const listed = listing.find(({ Name, Type }) => Name === name && Type === 'CNAME')
      const set = listed ?? (await dns.recordSet(context, zone.id, name, 'CNAME'))
      return set && canonicalHost(set.ResourceRecords?.[0]?.Value ?? '')
    },
    async add(context, zone, name, value) {
      const ResourceRecords = [{ Value: `${value}.` }]
      const ResourceRecordSet = { Name: `${name}.`, Type: 'CNAME' as const, TTL, ResourceRecords }
      // Unlike an upsert, this cannot overwrite a record that the read before it missed.
      await dns.change(context, zone.id, [{ Action: 'CREATE', ResourceRecordSet }]).catch(asConflict)
    },
  }
}
