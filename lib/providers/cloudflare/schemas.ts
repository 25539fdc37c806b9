// What we read from Cloudflare's replies. The compiler holds each field against the types of the official SDK.
import type { RecordBatchResponse, RecordResponse } from 'cloudflare/resources/dns/records'
import type { CloudflareTunnel, ResponseInfo } from 'cloudflare/resources/shared'
import type { ApplicationListResponse } from 'cloudflare/resources/zero-trust/access/applications/applications'
import type { PolicyListResponse } from 'cloudflare/resources/zero-trust/access/policies'
import type { Tag } from 'cloudflare/resources/zero-trust/access/tags'
import type { ConfigurationGetResponse } from 'cloudflare/resources/zero-trust/tunnels/cloudflared/configurations'
import type { Client } from 'cloudflare/resources/zero-trust/tunnels/cloudflared/connections'
import type { Zone as OfficialZone } from 'cloudflare/resources/zones/zones'
import { z } from 'zod'
import { isPlainObject } from '../../support/hash.ts'
import { jsonOrNothing } from '../../support/json.ts'
import { canonicalHost } from '../../support/names.ts'

/** An enum may gain values, and an object's own fields are held where its schema is. */
type Widened<T> = T extends string ? string : T extends unknown[] ? unknown[] : T extends object ? object : T
type FieldsOf<Official> = { [Field in keyof Official]?: z.ZodType<Widened<Official[Field]> | null | undefined> }

const id = z.string().min(1)
const hostName = z.string().min(1).transform(canonicalHost)
const NOT_ASKED_FOR = 'it is about another tunnel'

export const refusalSchema = z.object({
  errors: z.array(z.object({ code: z.number(), message: z.string().nullish() } satisfies FieldsOf<ResponseInfo>)),
})

const count = z.number().nullish()

export const envelopeOf = <T>(result: z.ZodType<T>) =>
  z.object({
    success: z.literal(true),
    result,
    result_info: z.object({ per_page: count, total_pages: count, total_count: count }).nullish(),
  })

export const tunnelSchema = z.object({
  id,
  name: z.string(),
  config_src: z.string().nullish(),
  deleted_at: z.string().nullish(),
  status: z.string().nullish(),
  conns_inactive_at: z.string().nullish(),
} satisfies FieldsOf<CloudflareTunnel>)

export type Tunnel = z.output<typeof tunnelSchema>

export const tunnelWith = (field: 'id' | 'name', value: string) =>
  tunnelSchema.refine((tunnel) => tunnel[field] === value, NOT_ASKED_FOR)

const tunnelIn = (token: string): unknown =>
  (jsonOrNothing(Buffer.from(token, 'base64').toString()) as { t?: unknown } | null | undefined)?.t

/** Any other text would replace the connector's pods with ones that do not serve this tunnel. */
export const tokenOf = (tunnelId: string) =>
  z.string().refine((token) => tunnelIn(token) === tunnelId, 'it is not a token of this tunnel')

export const connectorSchema = z.object({
  id,
  config_version: z.number().nullish(),
  conns: z.array(z.unknown()).nullish(),
} satisfies FieldsOf<Client>)

export type Connector = z.output<typeof connectorSchema>

// These two are written back, so they keep the fields that we do not know.
const ruleSchema = z.looseObject({
  hostname: z.string().nullish(),
  path: z.string().nullish(),
  service: z.string(),
  originRequest: z.custom<object>(isPlainObject).nullish(),
} satisfies FieldsOf<ConfigurationGetResponse.Config.Ingress>)

const configSchema = z.looseObject({
  ingress: z.array(ruleSchema).nullish(),
} satisfies FieldsOf<ConfigurationGetResponse.Config>)

export type LiveRule = z.output<typeof ruleSchema>

const configurationSchema = z.object({
  tunnel_id: id.nullish(),
  version: z.number().nullish(),
  config: configSchema.nullish(),
} satisfies FieldsOf<ConfigurationGetResponse>)

export type ConfigurationReply = z.output<typeof configurationSchema>

export const configurationOfTunnel = (tunnelId: string) =>
  configurationSchema
    .refine((reply) => reply.config !== undefined || !!reply.tunnel_id, 'it is empty')
    .refine((reply) => (reply.tunnel_id ?? tunnelId) === tunnelId, NOT_ASKED_FOR)

export const zoneSchema = z.object({
  id,
  name: hostName,
  status: z.string().nullish(),
  paused: z.boolean().nullish(),
  type: z.string().nullish(),
} satisfies FieldsOf<OfficialZone>)

export type Zone = z.output<typeof zoneSchema>

export const recordSchema = z.object({
  id,
  type: z.string(),
  name: hostName,
  // Records such as SRV may have `data` in its place.
  content: z
    .string()
    .nullish()
    .transform((content) => content ?? ''),
  proxied: z.boolean().nullish(),
  comment: z.string().nullish(),
  ttl: count,
  tags: z.array(z.string()).nullish(),
} satisfies FieldsOf<RecordResponse>)

export type DnsRecord = z.output<typeof recordSchema>

const records = z.array(z.object({ id })).nullish()
const batchSchema = z.object({
  deletes: records,
  patches: records,
  posts: records,
} satisfies FieldsOf<RecordBatchResponse>)

export const batchOf = (size: number) =>
  batchSchema.refine(
    (reply) => Object.values(reply).flatMap((done) => done ?? []).length === size,
    'it does not confirm every change',
  )

const strings = z.array(z.string()).nullish()

/** Applications of every type are listed together, so little is certain to be there. */
export const applicationSchema = z.object({
  id,
  aud: z.string().nullish(),
  name: z.string().nullish(),
  domain: z.string().nullish(),
  destinations: z.array(z.object({ uri: z.string().nullish() })).nullish(),
  policies: z.array(z.object({ id: z.string().nullish(), precedence: count })).nullish(),
  session_duration: z.string().nullish(),
  allowed_idps: strings,
  auto_redirect_to_identity: z.boolean().nullish(),
  tags: strings,
} satisfies FieldsOf<ApplicationListResponse.SelfHostedApplication>)

export type Application = z.output<typeof applicationSchema>

export const applicationWith = (field: 'id' | 'name', value: string) =>
  applicationSchema.refine((it) => it[field] === value && !!it.aud, 'it is about another application')

export const policySchema = z.object({ id, name: z.string().nullish() } satisfies FieldsOf<PolicyListResponse>)

export type Policy = z.output<typeof policySchema>

export const tagSchema = z.object({ name: z.string() } satisfies FieldsOf<Tag>)
