import { z } from 'zod'
import { crdFor } from '../../../manifests/crd.ts'
import { accessSpec, CLOUDFLARE_ACCESS } from '../../../routes/access.ts'
import { AGE, column, conditionColumn } from '../../../support/columns.ts'

const status = z.object({
  applicationID: z.string().optional(),
  aud: z.string().optional(),
  hostnames: z.array(z.string()).optional(),
  conditions: z.array(z.looseObject({})).optional(),
})

export const accessCrd = (): object =>
  crdFor(CLOUDFLARE_ACCESS, {
    fields: { spec: accessSpec, status: status.optional() },
    columns: [
      column('Hostnames', '.status.hostnames'),
      conditionColumn('Accepted'),
      conditionColumn('ResolvedRefs'),
      AGE,
    ],
    slips: { allowedIdentityProviders: ['allowedIdps', 'allowedIdentityProvider', 'identityProviders'] },
  })
