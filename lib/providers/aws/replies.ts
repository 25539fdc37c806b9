import type * as acm from '@aws-sdk/client-acm'
import type * as route53 from '@aws-sdk/client-route-53'
import { z } from 'zod'
import { canonicalHost } from '../../support/names.ts'
import { ANOTHER_OBJECT } from '../replies.ts'

/** The compiler holds each schema to the SDK's field names. Enums are read as text, since AWS adds to them. */
type FieldsOf<T> = { [Field in keyof T]?: z.ZodType }

const text = z.string().optional()
const date = z.date().optional()
const id = z.string().min(1)
const host = z.string().transform(canonicalHost)

const summary = z.object({
  CertificateArn: id,
  DomainName: host.optional(),
  Status: text,
  Type: text,
  CreatedAt: date,
  NotAfter: date,
} satisfies FieldsOf<acm.CertificateSummary>)

const validation = z.object({
  DomainName: host.optional(),
  ValidationStatus: text,
  ResourceRecord: z.object({ Name: host.optional(), Value: host.optional() }).optional(),
} satisfies FieldsOf<acm.DomainValidation>)

const detail = z.object({
  CertificateArn: id,
  DomainName: host.optional(),
  SubjectAlternativeNames: z.array(host).optional(),
  Status: id,
  FailureReason: text,
  NotAfter: date,
  RenewalSummary: z.object({ RenewalStatus: text, RenewalStatusReason: text }).optional(),
  DomainValidationOptions: z.array(validation).optional(),
} satisfies FieldsOf<acm.CertificateDetail>)

const tag = z.object({ Key: text, Value: text } satisfies FieldsOf<acm.Tag>)

export type Summary = z.output<typeof summary>
export type DomainValidation = z.output<typeof validation>
export type CertificateDetail = z.output<typeof detail>
export type Tag = z.output<typeof tag>

export const certificatePage = z.object({
  CertificateSummaryList: z.array(summary),
  NextToken: text,
} satisfies FieldsOf<acm.ListCertificatesResponse>)

export const descriptionOf = (arn: string) =>
  z.object({ Certificate: detail.refine(({ CertificateArn }) => CertificateArn === arn, ANOTHER_OBJECT) })

export const tagList = z.object({ Tags: z.array(tag) } satisfies FieldsOf<acm.ListTagsForCertificateResponse>)
export const requested = z.object({ CertificateArn: id } satisfies FieldsOf<acm.RequestCertificateResponse>)
/** The reply to a delete has no fields. */
export const deleted = z.object({})

const CUT_SHORT = 'it is truncated, and does not say where it goes on'

export const zonePage = z
  .object({
    HostedZones: z.array(
      z.object({ Id: id, Name: host, Config: z.object({ PrivateZone: z.boolean().optional() }).optional() }),
    ),
    IsTruncated: z.boolean().optional(),
    NextMarker: text,
  } satisfies FieldsOf<route53.ListHostedZonesResponse>)
  .refine(({ IsTruncated, NextMarker }) => !IsTruncated || NextMarker, CUT_SHORT)

/** Route 53 writes a wildcard's asterisk as an octal code. */
const recordName = host.transform((name) => name.replace(/^\\052\./, '*.'))
const recordType = z.custom<route53.RRType>((type) => typeof type === 'string')

/** Without a routing policy, these are all the fields that a change must repeat to delete the set. */
const recordSet = z.object({
  Name: recordName,
  Type: recordType,
  TTL: z.number().optional(),
  ResourceRecords: z.array(z.object({ Value: z.string() })).optional(),
  AliasTarget: z.object({ HostedZoneId: id, DNSName: host, EvaluateTargetHealth: z.boolean() }).optional(),
  SetIdentifier: text,
} satisfies FieldsOf<route53.ResourceRecordSet>)

export type RecordSet = z.output<typeof recordSet>

export const recordPage = z
  .object({
    ResourceRecordSets: z.array(recordSet),
    IsTruncated: z.boolean().optional(),
    NextRecordName: text,
    NextRecordType: recordType.optional(),
    NextRecordIdentifier: text,
  } satisfies FieldsOf<route53.ListResourceRecordSetsResponse>)
  .refine(({ IsTruncated, NextRecordName }) => !IsTruncated || NextRecordName, CUT_SHORT)

export const changed = z.object({
  ChangeInfo: z.object({ Id: id }),
} satisfies FieldsOf<route53.ChangeResourceRecordSetsResponse>)
