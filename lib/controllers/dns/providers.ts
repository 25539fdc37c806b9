import { awsAccessFor } from '../../config/dns.ts'
import type { Secrets } from '../../contract/index.ts'
import type { AddressProvider } from '../../providers/address.ts'
import { route53Addresses } from '../../providers/aws/address-records.ts'
import { Route53Dns } from '../../providers/aws/route53.ts'
import { cloudflareAddresses } from '../../providers/cloudflare/address-records.ts'
import { CloudflareApi } from '../../providers/cloudflare/api.ts'
import type { Sections, Settings } from './settings.ts'

export const usesRoute53 = ({ provider, route53 }: Settings): boolean => provider === 'route53' || !!route53

/** Those that the settings can reach. After a change of provider, the other one still has records to delete. */
export function providersFor(
  settings: Settings,
  sections: Sections,
  secrets: Secrets,
): Partial<Record<Settings['provider'], AddressProvider>> {
  const cloudflare = settings.cloudflare ?? sections.cloudflare
  const aws = awsAccessFor(settings.route53 ?? sections.certificates?.acm)
  return {
    ...(cloudflare && { cloudflare: cloudflareAddresses(new CloudflareApi(cloudflare, secrets)) }),
    ...(usesRoute53(settings) && { route53: route53Addresses(new Route53Dns(aws)) }),
  }
}
