import { z } from 'zod'
import { isSafeUrl, SAFE_URL } from '../support/loopback.ts'
import { LABEL, LABELS, OBJECT_NAME } from '../support/names.ts'
import { parseDuration } from '../support/time.ts'

export const text = z.string().min(1, 'expected some text')

const SECRET_FORMS = 'a string, {env: NAME}, {file: PATH} or {ssm: PARAMETER}'

/** Nothing is interpolated, and a placeholder taken literally would be a token that anyone can guess. */
const literal = text.refine(
  (value) => !/^\$(\{.*\}|\(.*\)|[A-Z_][A-Z\d_]*)$/.test(value),
  'expected the secret itself, but this is a placeholder; write {env: NAME} to read a variable',
)

const variable = z.string().regex(/^[A-Za-z_][\w.-]*$/, 'expected the name of an environment variable, with no "$"')

export const secret = z.union(
  [literal, z.strictObject({ env: variable }), z.strictObject({ file: text }), z.strictObject({ ssm: text })],
  { error: `expected a secret: ${SECRET_FORMS}` },
)

/** An inbound token may be a list, so that it can be rotated. */
export const tokens = z
  .union([secret, z.array(secret).min(1)], { error: `expected a secret (${SECRET_FORMS}) or a list of them` })
  .transform((value) => [value].flat())

const DURATION = 'expected a duration such as 500ms, 30s, 5m or 24h'

/** In milliseconds. */
export const duration = (fallback: string) =>
  z
    .string({ error: DURATION })
    .refine((value) => parseDuration(value) !== undefined, DURATION)
    .transform((value) => parseDuration(value) ?? 0)
    .prefault(fallback)

/** Credentials are sent to it, so plain HTTP is for loopback only. */
export const url = z
  .string()
  .refine(isSafeUrl, SAFE_URL)
  .transform((value) => value.replace(/(?<!\/)\/+$/, ''))

export const dnsLabel = z
  .string()
  .regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'expected a Kubernetes name: lower-case letters, digits and hyphens')

export const objectName = z
  .string()
  .regex(
    OBJECT_NAME,
    'expected a Kubernetes name: at most 253 lower-case letters, digits, hyphens and dots, with a letter or digit at each end',
  )

/** What an IngressClass or a GatewayClass names its controller by. */
export const controllerName = z
  .string()
  .regex(
    new RegExp(`^(?=.{1,253}$)${LABELS}/[\\w/.~%!$&'()*+,;=:-]+$`),
    'expected a lower-case domain and a path, such as example.com/controller',
  )

const SEGMENT = '[A-Za-z0-9]([\\w.-]{0,61}[A-Za-z0-9])?'
const SEGMENT_RULE = 'at most 63 letters, digits, "-", "_" and ".", with a letter or digit at each end'
const QUALIFIED_NAME = new RegExp(`^((?=[^/]{1,253}/)${LABELS}/)?${SEGMENT}$`)
const LABEL_KEY = `expected a label's key: an optional prefix such as example.com/, then ${SEGMENT_RULE}`

export const labelKey = z.string().regex(QUALIFIED_NAME, LABEL_KEY)

const labelValue = z.string().regex(new RegExp(`^(${SEGMENT})?$`), `expected a label's value: ${SEGMENT_RULE}`)

/** Labels, or a node selector. */
export const labels = z.record(labelKey, labelValue, {
  error: (issue) => (issue.code === 'invalid_key' ? LABEL_KEY : undefined),
})

/** A piece of a Kubernetes object, which the API server validates. */
export const fragment = z.record(z.string(), z.unknown())

const lease = z
  .string()
  .regex(new RegExp(`^(${LABEL}/)?${LABELS}$`), "expected a Lease's name, or namespace/name, in lower case")

export const mode = z.enum(['active', 'observe'])

/** A controller's section: its own keys, and those that every controller has. `twinLeases` is an alias. */
export function section<Shape extends z.ZodRawShape>(shape: Shape, legacyLeases: string[]) {
  const leases = z.array(lease).optional()
  const common = z.strictObject({
    mode: mode.optional(),
    legacyLeases: leases.meta({ default: legacyLeases }),
    twinLeases: leases.meta({ deprecated: true }),
  })
  type Common = z.output<typeof common>
  const isUnambiguous = (own: Common) => !(own.legacyLeases && own.twinLeases)
  const leasesOf = (own: Common) => own.legacyLeases ?? own.twinLeases ?? legacyLeases
  return z
    .strictObject({ ...shape, ...common.shape })
    .refine((own) => isUnambiguous(own as Common), 'expected legacyLeases or its alias twinLeases, not both')
    .overwrite((own) => ({ ...own, legacyLeases: leasesOf(own as Common) }))
}
