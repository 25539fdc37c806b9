// CloudflareAccess, which puts a login in front of hosts, and the annotation with which a host insists on one.
import { z } from 'zod'
import { isTerminating, refName, type KubeObject, type Problem } from '../contract/index.ts'
import { kindOf } from '../kube/kinds.ts'
import { unique } from '../support/collections.ts'
import type { Condition } from '../support/conditions.ts'
import { nearest } from '../support/spelling.ts'
import { annotationField, suffixOf } from './annotations.ts'
import { fieldOf, objectsIn, type Unread } from './gateway-api/spec.ts'
import { routeProblem } from './problems.ts'

export const CLOUDFLARE_ACCESS = kindOf(
  'cloudflare-tunnel-ingress-controller.strrl.dev/v1alpha1',
  'CloudflareAccess',
  'cloudflareaccesses',
)

const text = z.string().min(1).max(253)

export const accessSpec = z
  .object({
    targetRefs: z
      .array(z.object({ group: z.string().optional(), kind: z.enum(['Ingress', 'HTTPRoute']), name: text }))
      .min(1)
      .max(16),
    /** Reusable policies of the account, in the order in which they are tried. */
    policies: z
      .array(
        z
          .object({ name: text.optional(), id: text.optional() })
          .refine(({ name, id }) => !name !== !id, 'expected a name or an id, not both')
          .meta({ minProperties: 1, maxProperties: 1 }),
      )
      .min(1)
      .max(32),
    sessionDuration: z
      .string()
      .regex(/^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$/, 'expected a duration such as 30m or 24h')
      .optional(),
    allowedIdentityProviders: z.array(text).max(64).optional(),
    autoRedirectToIdentity: z.boolean().optional(),
  })
  .refine((spec) => !spec.autoRedirectToIdentity || spec.allowedIdentityProviders?.length === 1, {
    error: 'it needs exactly one entry in allowedIdentityProviders',
    path: ['autoRedirectToIdentity'],
  })

export type AccessSpec = z.output<typeof accessSpec>

/** `hostnames` are those that no request reaches without a login. */
export type CloudflareAccess = Unread<{ hostnames?: string[]; conditions?: Condition[] }>

/** The `refName` of each target. They are read even from an invalid spec, whose hosts must not be taken for public. */
export function targetsOf(access: CloudflareAccess): string[] {
  if (isTerminating(access)) return []
  const refs = objectsIn(fieldOf(access, 'targetRefs') as { kind: string; name: string }[])
  return unique(refs.map(({ kind, name }) => refName({ kind, namespace: access.metadata.namespace, name })))
}

function isDemand(name: string): boolean {
  if (!/^g/i.test(name)) return false
  const [domain = ''] = name.split('/')
  return !!nearest(suffixOf(name), ['access']) && !!nearest(domain, ['gatehouse.dev', 'gatehouse'])
}

/** The annotation by which it demands a login. Any value counts, and so does a misspelt name: a slip must not publish it. */
export const demandOf = ({ metadata }: KubeObject): string | undefined =>
  Object.keys(metadata.annotations ?? {}).find(isDemand)

/** What keeps a host from being protected, and what to do about it. */
export interface Obstacle {
  why: string
  fix?: string
  missing?: boolean
}

export const ACCESS_IS_OFF: Obstacle = {
  why: 'the setting cloudflare.access is missing',
  fix: 'Set cloudflare.access.teamName',
}

/** For an object whose demand is not met. */
export function accessMissing(
  object: KubeObject,
  hosts: string[] | undefined,
  { why, fix, missing }: Obstacle,
): Problem {
  const [what, demand] = [hosts?.join(', ') ?? `The ${object.kind}`, demandOf(object)]
  const message = `${what} is offline until Cloudflare Access protects it: ${why}`
  const problem = routeProblem('AccessMissing', object, message, {
    hosts,
    field: demand && annotationField(demand),
    missing,
  })
  return { ...problem, fix: fix ?? problem.fix }
}
