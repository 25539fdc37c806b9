import { z } from 'zod'
import { cloudflare, domain, route53, type AwsSettings } from '../../config/dns.ts'
import { section } from '../../config/values.ts'
import type { CloudflareSettings } from '../../providers/cloudflare/api.ts'
import type { ServedGateways } from '../../routes/gateway-api/exposure.ts'

export const settingsSchema = section(
  {
    provider: z.enum(['cloudflare', 'route53']),
    /** Only hosts in and below these get records. */
    domains: z.array(domain).min(1),
    /** In place of the account of the cluster's tunnel, or for a cluster that has none. */
    cloudflare: cloudflare.optional(),
    route53: route53.optional(),
  },
  [],
)

export type Settings = z.output<typeof settingsSchema>

/** What it borrows from the cluster's other sections. */
export interface Sections {
  nginxGateway?: ServedGateways
  cloudflare?: CloudflareSettings
  certificates?: { acm?: AwsSettings }
}

export function unmetNeeds(settings: Settings, sections: Sections): { field?: string; message: string }[] {
  const needs = []
  if (!sections.nginxGateway)
    needs.push({ message: 'expected an nginxGateway section beside it, for the Gateways that get the records' })
  if (settings.provider === 'cloudflare' && !(settings.cloudflare ?? sections.cloudflare))
    needs.push({
      field: 'provider',
      message: 'expected dns.cloudflare with an accountId and an apiToken, since the cluster has no cloudflare section',
    })
  return needs
}
