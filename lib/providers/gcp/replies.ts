import type { compute_v1 } from '@googleapis/compute/build/v1.js'
import { z } from 'zod'
import { ANOTHER_OBJECT, optional } from '../replies.ts'

/** The compiler holds each schema to the names and types in Google's own package. */
type FieldsOf<T> = { [Field in keyof T]?: z.ZodType<unknown, T[Field] | null> }

const text = optional(z.string())
const name = z.string().min(1)

const managed = z.object({
  domains: z.array(z.string()).min(1),
  status: text,
  domainStatus: optional(z.record(z.string(), z.string())),
} satisfies FieldsOf<compute_v1.Schema$SslCertificateManagedSslCertificate>)

export const sslCertificate = z
  .object({
    name,
    description: text,
    expireTime: text,
    type: text,
    certificate: text,
    managed: optional(managed),
  } satisfies FieldsOf<compute_v1.Schema$SslCertificate>)
  // One of ours without its domains would pass for someone else's, and be detached.
  .refine(
    ({ managed, type, certificate }) => managed ?? (type ? type !== 'MANAGED' : certificate),
    'it is neither a managed nor a self-managed certificate',
  )

export type SslCertificate = z.output<typeof sslCertificate>

export const certificateNamed = (asked: string) => sslCertificate.refine(({ name }) => name === asked, ANOTHER_OBJECT)

/** An empty list has no `items`, so only its kind tells it from a reply with nothing in it. */
export const certificatePage = z
  .object({
    kind: optional(z.literal('compute#sslCertificateList')),
    items: z.array(z.looseObject({ name })).optional(),
    nextPageToken: text,
  } satisfies FieldsOf<compute_v1.Schema$SslCertificateList>)
  .refine(({ kind, items }) => kind ?? items, 'it is not a list of certificates')

const operation = z.object({
  name,
  operationType: text,
  status: z.string().min(1),
  targetLink: text,
  httpErrorStatusCode: optional(z.number()),
  error: optional(
    z.object({ errors: z.array(z.object({ code: z.string().optional(), message: z.string().optional() })).optional() }),
  ),
} satisfies FieldsOf<compute_v1.Schema$Operation>)

export type ComputeOperation = z.output<typeof operation>

export const operationNamed = (asked: string) => operation.refine(({ name }) => name === asked, ANOTHER_OBJECT)

export const operationOn = (certificate: string) =>
  operation.refine(({ targetLink }) => targetLink?.endsWith(`/${certificate}`) ?? true, ANOTHER_OBJECT)

/** Anything else is a gateway's answer, and has no `error`. */
export const errorReply = z
  .object({
    error: optional(z.object({ message: text, errors: optional(z.array(z.object({ reason: text }))) })),
  })
  .catch({})
