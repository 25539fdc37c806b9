import type { Secrets } from '../../contract/index.ts'
import type { AddressProvider } from '../../providers/address.ts'
import { route53Addresses } from '../../providers/aws/address-records.ts'
import { Route53Dns } from '../../providers/aws/route53.ts'
import { cloudflareAddresses } from '../../providers/cloudflare/address-records.ts'
import { CloudflareApi } from '../../providers/cloudflare/api.ts'
import type { Sections, Settings } from './settings.ts'

export const usesRoute53 = ({ provider, route53 }: Settings): boolean => provider === 'route53' || !!route53

function route53Access({ route53 }: Settings, { certificates }: Sections) {
  const given: NonNullable<Sections['certificates']>['acm'] = route53 ?? certificates?.acm
  return { region: given?.region ?? 'us-east-1', endpoint: given?.endpoint ?? given?.baseUrl }
}

/** Those that the settings can reach. After a change of provider, the other one still has records to delete. */
export function providersFor(
  settings: Settings,
  sections: Sections,
  secrets: Secrets,
): Partial<Record<Settings['provider'], AddressProvider>> {
  const cloudflare = settings.cloudflare ?? sections.cloudflare
  return {
    ...(cloudflare && { cloudflare: cloudflareAddresses(new CloudflareApi(cloudflare, secrets)) }),
    ...(usesRoute53(settings) && { route53: route53Addresses(new Route53Dns(route53Access(settings, sections))) }),
  }
}
