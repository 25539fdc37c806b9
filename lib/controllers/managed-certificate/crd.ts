import { z } from 'zod'
import type { KubeObject } from '../../contract/index.ts'
import { crdFor } from '../../manifests/crd.ts'
import { AGE, column } from '../../support/columns.ts'
import { certificateKind } from './routing.ts'
import type { Settings } from './settings.ts'

const LABELS = String.raw`([a-z0-9]([-a-z0-9]*[a-z0-9])?\.)+[a-z][-a-z0-9]*[a-z0-9]`

const anyDomain = z
  .string()
  .max(253)
  .regex(new RegExp(String.raw`^(\*\.)?${LABELS}$`))

/** What each provider takes for a domain. */
export const DOMAIN = {
  gcp: z
    .string()
    .max(63)
    .regex(new RegExp(`^${LABELS}$`)),
  acm: anyDomain,
  acme: anyDomain,
}

/** Its fields alone. The provider's rules for a domain are checked apart. */
export const certificateSpec = z.object({ domains: z.array(z.string()) })

const status = z.object({
  certificateName: z.string().optional(),
  certificateStatus: z.string().optional(),
  domainStatus: z.array(z.object({ domain: z.string(), status: z.string() })).optional(),
  expireTime: z.string().meta({ format: 'date-time' }).optional(),
})

export interface ManagedCertificate extends KubeObject {
  spec?: { domains?: string[] }
  status?: z.output<typeof status>
}

/** Like GKE's, it has no status subresource, so applying either over the other changes nothing for the objects. */
export function crd({ apiGroup, acm, acme }: Settings): object {
  const domains = z.array((acm ?? acme) ? anyDomain : DOMAIN.gcp).max(100)
  return crdFor(certificateKind(apiGroup), {
    fields: { spec: z.object({ domains: domains.optional() }).optional(), status: status.optional() },
    shortNames: ['mcrt'],
    columns: [AGE, column('Status', '.status.certificateStatus')],
    statusSubresource: false,
  })
}
