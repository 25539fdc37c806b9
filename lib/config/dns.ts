// The settings of every section that writes DNS records.
import { z } from 'zod'
import { canonicalHost, isInDomain, OBJECT_NAME } from '../support/names.ts'
import { secret, text, url } from './values.ts'

export const domain = z
  .string()
  .refine(
    (name) => OBJECT_NAME.test(canonicalHost(name)),
    'expected a domain such as example.com, which stands for every name below it too',
  )
  .transform(canonicalHost)

export const isInside = (host: string, { domains }: { domains: string[] }): boolean =>
  domains.some((name) => isInDomain(host, name))

export const cloudflare = z.strictObject({
  accountId: text,
  apiToken: secret,
  baseUrl: url.default('https://api.cloudflare.com/client/v4'),
  /** Cloudflare allows 1,200, and counts the dashboard's calls too. */
  callsPerFiveMinutes: z.int().min(10).default(1000),
})

export const route53 = z.strictObject({
  /** Route 53 is global, so this only selects the partition. */
  region: text.default('us-east-1'),
  baseUrl: url.optional(),
})

/** A `route53` setting, or `certificates.acm`, which stands in for a missing one. */
export interface AwsSettings {
  region: string
  baseUrl?: string
  endpoint?: string
}

export const awsAccessFor = ({ region, baseUrl, endpoint = baseUrl }: AwsSettings = route53.parse({})) => ({
  region,
  endpoint,
})
