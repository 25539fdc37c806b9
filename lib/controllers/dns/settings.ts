import { z } from 'zod'
import { secret, section, text, url } from '../../config/values.ts'
import type { CloudflareAccess } from '../../providers/cloudflare/api.ts'
import type { ServedGateways } from '../../routes/gateway-api/exposure.ts'
import { canonicalHost, OBJECT_NAME } from '../../support/names.ts'

const domain = z
  .string()
  .refine(
    (name) => OBJECT_NAME.test(canonicalHost(name)),
    'expected a domain such as example.com, which stands for every name below it too',
  )
  .transform(canonicalHost)

const cloudflare = z.strictObject({
  accountId: text,
  apiToken: secret,
  baseUrl: url.default('https://api.cloudflare.com/client/v4'),
  callsPerFiveMinutes: z.int().min(10).default(1000),
})

const route53 = z.strictObject({
  /** Route 53 is global, so this only selects the partition. */
  region: text.default('us-east-1'),
  baseUrl: url.optional(),
})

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
  cloudflare?: CloudflareAccess
  certificates?: { acm?: { region: string; baseUrl?: string; endpoint?: string } }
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

export const isInside = (host: string, { domains }: Settings): boolean =>
  domains.some((name) => host === name || host.endsWith(`.${name}`))
