import { z } from 'zod'
import { placeOf, type Reader } from '../../contract/index.ts'
import { memoised } from '../../support/collections.ts'
import type { ServiceBackend } from '../model.ts'
import { routeProblem } from '../problems.ts'
import { resolveAuthorities } from './certificates.ts'
import { preciseHostname, reference } from './gateway-schema.ts'
import { BACKEND_TLS_POLICY } from './kinds.ts'
import type { OptionalKinds } from './optional-kinds.ts'
import { Policies, policyType, sectionRef, type Policy, type PolicyObject } from './policies.ts'
import { optional, strings, unsupported } from './spec.ts'

/** Before Gateway API 1.4 the kind was served only as this. */
const OLDER = { ...BACKEND_TLS_POLICY, version: 'v1alpha3' }

const validation = z.object({
  hostname: preciseHostname,
  caCertificateRefs: z
    .array(z.object(reference('ConfigMap')).omit({ namespace: true }))
    .max(8)
    .optional(),
  wellKnownCACertificates: z.string().optional(),
  subjectAltNames: z
    .array(optional({ type: z.string(), hostname: z.string(), uri: z.string() }))
    .max(5)
    .optional(),
})

const backendTlsSpec = z.object({
  targetRefs: z.array(sectionRef).max(16),
  validation: validation
    .refine(
      ({ caCertificateRefs: refs, wellKnownCACertificates: known }) => (refs?.length ? !known : known === 'System'),
      'expected either caCertificateRefs, or wellKnownCACertificates: System',
    )
    .refine(
      // nginx checks a certificate against the one name that it asks for.
      ({ hostname, subjectAltNames: names = [] }) =>
        names.length === 0 || names.some((name) => name.type === 'Hostname' && name.hostname === hostname),
      'subjectAltNames is supported only if it lists the hostname, which is the name that is verified',
    ),
  options: unsupported(strings),
})

type Spec = z.output<typeof backendTlsSpec>

export const BACKEND_TLS = policyType(BACKEND_TLS_POLICY, backendTlsSpec)

export interface BackendTls {
  hostname: string
  /** As PEM. Without it, the public authorities are trusted. */
  authorities?: string
}

/** How each backend is to be reached, by the BackendTLSPolicies. */
export class BackendTlsPolicies {
  readonly #read = new Map<Policy<Spec>, Promise<BackendTls | undefined>>()

  private constructor(
    private readonly kube: Reader,
    readonly policies: Policies<Spec>,
    /** Why the kind is skipped. Its policies still keep plain text from their backends. */
    readonly skipped?: string,
  ) {}

  static async read(kube: Reader, kinds: OptionalKinds): Promise<BackendTlsPolicies> {
    const isOld = !(await kube.serves(BACKEND_TLS_POLICY)) && (await kube.serves(OLDER))
    const objects = await kinds.visible<PolicyObject>(isOld ? OLDER : BACKEND_TLS_POLICY)
    const skipped = objects.length > 0 ? await kinds.whySkipped(BACKEND_TLS_POLICY) : undefined
    return new BackendTlsPolicies(kube, new Policies(BACKEND_TLS, objects), skipped)
  }

  /** `undefined` means plain text. A string says why the backend cannot be reached at all. */
  async of({ service, port }: ServiceBackend): Promise<BackendTls | string | undefined> {
    for (const { policy, sectionName } of this.policies.naming(service)) {
      if (sectionName === undefined || service.spec?.ports?.some(({ name }) => name === sectionName)) continue
      const message = `The Service ${service.metadata.name} has no port named ${sectionName}`
      policy.refusal ??= routeProblem('PolicyTargetNotFound', policy.object, message, { field: 'spec.targetRefs' })
    }
    const [policy] = [...(port.name ? this.policies.on(service, port.name) : []), ...this.policies.on(service)]
    if (!policy) return undefined
    const tls = this.skipped ? undefined : await memoised(this.#read, policy, () => this.#resolve(policy))
    const why = this.skipped ?? (policy.unresolved ?? policy.refusal)?.message ?? ''
    return tls ?? `the BackendTLSPolicy ${placeOf(policy.object.metadata)} cannot be applied: ${why}`
  }

  async #resolve(policy: Policy<Spec>): Promise<BackendTls | undefined> {
    if (!policy.spec) return undefined
    const { object } = policy
    const { hostname, caCertificateRefs: refs = [] } = policy.spec.validation
    const { authorities, failed } = await resolveAuthorities(this.kube, object, refs)
    const details = { field: 'spec.validation.caCertificateRefs', missing: failed?.missing }
    const reason = failed?.code === 'InvalidCACertificateKind' ? 'InvalidKind' : undefined
    policy.unresolved = failed ? routeProblem(failed.code, object, failed.message, { ...details, reason }) : null
    if (!failed) return { hostname, authorities: authorities || undefined }
    // The specification has connections fail when any reference is bad, although the policy is still accepted.
    if (!authorities) policy.refusal = routeProblem('NoValidCACertificate', object, failed.message, details)
    return undefined
  }
}
