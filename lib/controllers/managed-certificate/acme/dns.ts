// Which DNS provider holds the challenge records.
import { awsAccessFor, type AwsSettings } from '../../../config/dns.ts'
import type { Secrets } from '../../../contract/index.ts'
import type { ChallengeHost } from '../../../providers/acme/challenge-driver.ts'
import { route53Challenges } from '../../../providers/aws/challenge-host.ts'
import { Route53Dns } from '../../../providers/aws/route53.ts'
import type { AwsAccess } from '../../../providers/aws/sdk.ts'
import { CloudflareApi, type CloudflareSettings } from '../../../providers/cloudflare/api.ts'
import { cloudflareChallenges } from '../../../providers/cloudflare/challenge-host.ts'
import type { AcmeSettings } from './settings.ts'

type Accounts = Pick<AcmeSettings, 'cloudflare' | 'route53'>

/** The cluster's sections, whose credentials can be borrowed. */
export interface Sections {
  cloudflare?: CloudflareSettings
  dns?: Accounts & { provider: 'cloudflare' | 'route53' }
  certificates?: { acme?: AcmeSettings; acm?: AwsSettings }
}

export type DnsAccess = { cloudflare: CloudflareSettings } | { route53: AwsAccess }

/** Its own setting, else the provider of the `dns` section, else the tunnel's account, else Route 53. */
export function dnsAccessFor(own: Accounts, { dns, cloudflare: tunnel, certificates }: Sections): DnsAccess {
  const isRoute53 = own.route53 !== undefined || dns?.provider === 'route53'
  const cloudflare = own.cloudflare ?? (isRoute53 ? undefined : (dns?.cloudflare ?? tunnel))
  return cloudflare ? { cloudflare } : { route53: awsAccessFor(own.route53 ?? dns?.route53 ?? certificates?.acm) }
}

export const challengeHostFor = (access: DnsAccess, secrets: Secrets): ChallengeHost =>
  'cloudflare' in access
    ? cloudflareChallenges(new CloudflareApi(access.cloudflare, secrets))
    : route53Challenges(new Route53Dns(access.route53))
