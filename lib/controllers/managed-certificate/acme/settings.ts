import { isIP } from 'node:net'
import { z } from 'zod'
import { cloudflare, domain, route53 } from '../../../config/dns.ts'
import { duration, secret, text, url } from '../../../config/values.ts'

function isServer(value: string): boolean {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([\d.]+)):(\d+)$/.exec(value) ?? []
  return isIP(bracketed ?? plain ?? value) !== 0 && (port === undefined || (Number(port) > 0 && Number(port) < 65536))
}

export const acmeSettings = z
  .strictObject({
    directory: url,
    accountKey: secret,
    agreeToTerms: z.literal(true, "expected true, once you have read the certificate authority's terms of service"),
    domains: z.array(domain).min(1, 'expected at least one domain'),
    email: z.email('expected an email address').optional(),
    externalAccount: z.strictObject({ keyId: text, hmacKey: secret }).optional(),
    profile: text.optional(),
    certificateAuthority: secret.optional(),
    /** Where challenge records go, in place of the DNS provider that the cluster's other sections use. */
    cloudflare: cloudflare.optional(),
    route53: route53.optional(),
    propagationDelay: duration('0').unwrap().optional(),
    resolvers: z.array(z.string().refine(isServer, 'expected an IP address, with or without a port')).min(1).optional(),
  })
  .refine((own) => !(own.cloudflare && own.route53), 'expected cloudflare or route53, not both')

export type AcmeSettings = z.output<typeof acmeSettings>
