import { z } from 'zod'
import { crdFor } from '../../../manifests/crd.ts'
import { accessSpec, CLOUDFLARE_ACCESS } from '../../../routes/access.ts'

const status = z.object({
  applicationID: z.string().optional(),
  aud: z.string().optional(),
  hostnames: z.array(z.string()).optional(),
  conditions: z.array(z.looseObject({})).optional(),
})

const condition = (type: string) => ({
  name: type,
  type: 'string',
  jsonPath: `.status.conditions[?(@.type=="${type}")].status`,
})

export const accessCrd = (): object =>
  crdFor(CLOUDFLARE_ACCESS, {
    fields: { spec: accessSpec, status: status.optional() },
    columns: [
      { name: 'Hostnames', type: 'string', jsonPath: '.status.hostnames' },
      condition('Accepted'),
      condition('ResolvedRefs'),
      { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    ],
    slips: { allowedIdentityProviders: ['allowedIdps', 'allowedIdentityProvider', 'identityProviders'] },
  })
