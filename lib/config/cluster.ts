import { z } from 'zod'
import { SECTIONS } from '../controllers/sections.ts'
import { dnsLabel, mode, secret, text, tokens, url } from './values.ts'

export const cluster = z
  .strictObject({
    kubeconfig: text.optional(),
    context: text.optional(),
    server: url.optional(),
    certificateAuthority: secret.optional(),
    token: secret.optional(),
    webhookToken: tokens.optional(),
    admissionToken: tokens.optional(),
    outbound: z.boolean().default(false),
    namespace: dnsLabel.default('gatehouse-system'),
    mode: mode.default('active'),
    ...SECTIONS,
  })
  .refine((settings) => !!settings.kubeconfig !== !!(settings.server && settings.token), {
    error: 'expected one way to reach the cluster: kubeconfig, or server with token',
  })

export type ClusterSettings = z.output<typeof cluster>
