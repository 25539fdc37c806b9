import { z } from 'zod'
import { canonicalHost } from '../../support/names.ts'
import { optional } from '../replies.ts'

// ngrok may leave out any field that is empty.

const text = optional(z.string())
const id = z.string().min(1)

export const reservedDomain = z.object({
  id,
  domain: z.string().min(1).transform(canonicalHost),
  description: text,
  metadata: text,
  resolves_to: optional(z.array(z.object({ value: z.string() }))),
  cname_target: text,
  acme_challenge_cname_target: text,
  certificate: optional(z.object({ id })),
  certificate_management_policy: optional(z.object({ authority: text, private_key_type: text })),
  certificate_management_status: optional(
    z.object({
      renews_at: text,
      provisioning_job: optional(z.object({ error_code: text, msg: text, started_at: text, retries_at: text })),
    }),
  ),
})

export const reservedAddress = z.object({ id, addr: z.string().regex(/^[\w.-]+:\d+$/), metadata: text })

/** A cloud endpoint, or one that an agent holds open. */
export const endpoint = z.object({
  id,
  type: z.string(),
  url: z.string().min(1),
  name: text,
  description: text,
  metadata: text,
  bindings: optional(z.array(z.string())),
  pooling_enabled: optional(z.boolean()),
  traffic_policy: text,
})

export type ReservedDomain = z.output<typeof reservedDomain>
export type ReservedAddress = z.output<typeof reservedAddress>
export type Endpoint = z.output<typeof endpoint>

export type ListName = 'reserved_domains' | 'reserved_addrs' | 'endpoints'

const items = z.array(z.looseObject({ id }))

export const PAGES = {
  reserved_domains: z
    .object({ reserved_domains: items, next_page_uri: text })
    .transform((page) => ({ items: page.reserved_domains, next: page.next_page_uri })),
  reserved_addrs: z
    .object({ reserved_addrs: items, next_page_uri: text })
    .transform((page) => ({ items: page.reserved_addrs, next: page.next_page_uri })),
  endpoints: z
    .object({ endpoints: items, next_page_uri: text })
    .transform((page) => ({ items: page.endpoints, next: page.next_page_uri })),
}
