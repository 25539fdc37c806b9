// What we read from an ACME server's replies: RFC 8555, and RFC 9773 for renewal information.
import { z } from 'zod'
import { isSafeUrl, SAFE_URL } from '../../support/loopback.ts'
import { leafOf } from '../../support/x509.ts'
import { optional } from '../replies.ts'

/** Signed requests are sent to it. */
const url = z.string().refine(isSafeUrl, SAFE_URL)

export const directorySchema = z.object({
  newNonce: url,
  newAccount: url,
  newOrder: url,
  renewalInfo: optional(url),
  meta: optional(z.object({ externalAccountRequired: optional(z.boolean()) })),
})

export type Directory = z.output<typeof directorySchema>

const problem = z.object({ type: z.string(), detail: optional(z.string()) })

export const problemSchema = problem.extend({ subproblems: optional(z.array(problem)) })

export type AcmeProblem = z.output<typeof problemSchema>

/** Such as `rateLimited`. */
export const codeOf = ({ type }: AcmeProblem): string => type.replace('urn:ietf:params:acme:error:', '')

export function inWords(problem: AcmeProblem): string {
  const details = [problem, ...(problem.subproblems ?? [])].flatMap(({ detail }) => detail ?? [])
  return `${details.join('; ')} (${codeOf(problem)})`.trim()
}

export const accountSchema = z.object({ status: z.string() })

export const orderSchema = z.object({
  status: z.enum(['pending', 'ready', 'processing', 'valid', 'invalid']),
  authorizations: z.array(url),
  finalize: url,
  certificate: optional(url),
  error: optional(problemSchema),
})

export type Order = z.output<typeof orderSchema>

export const challengeSchema = z.object({
  type: z.string(),
  url,
  status: z.string(),
  token: optional(z.string()),
  error: optional(problemSchema),
})

export const authorizationSchema = z.object({
  status: z.string(),
  identifier: z.object({ value: z.string() }),
  challenges: optional(z.array(challengeSchema)),
})

export type Authorization = z.output<typeof authorizationSchema>

export const chainSchema = z.string().refine((pem) => leafOf(pem), 'it is not a PEM certificate')

const time = z.iso.datetime({ offset: true }).transform(Date.parse)

export const renewalInfoSchema = z.object({
  suggestedWindow: z.object({ start: time, end: time }).refine(({ start, end }) => start < end, 'it is empty'),
})

export type RenewalWindow = z.output<typeof renewalInfoSchema>['suggestedWindow']

/** A body, with the headers that the protocol gives a meaning. `retryIn` is in milliseconds. */
export const replyOf = <T>(body: z.ZodType<T>) =>
  z.object({ status: z.number(), body, location: url.optional(), retryIn: z.number().optional() })

export type Reply<T> = z.output<ReturnType<typeof replyOf<T>>>
