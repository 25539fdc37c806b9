import { z } from 'zod'
import { SECTIONS } from '../controllers/index.ts'
import { awsRegion } from './aws.ts'
import { googleAuth } from './google.ts'
import { dnsLabel, mode, secret, text, tokens, url } from './values.ts'

const eks = z.strictObject({
  name: z.string().regex(/^[0-9A-Za-z][\w-]{0,99}$/, "expected an EKS cluster's name"),
  region: awsRegion,
  /** Assumed first, for a cluster in another account. */
  roleArn: z
    .string()
    .regex(/^arn:[\w-]+:iam::\d{12}:role\/[\w+=,.@/-]+$/, "expected an IAM role's ARN")
    .optional(),
  /** Whether the stack subscribes to the audit log. By default it does where it can: in its own region and account. */
  auditLog: z.boolean().optional(),
  baseUrl: url.optional(),
})

const gke = z
  .strictObject(googleAuth)
  .refine((auth) => Object.keys(auth).length === 1, 'expected one way to sign in: federation, key or accessToken')

const pubsub = z.strictObject({
  /** The push subscription's service account and audience. Anyone can get a token from Google, so both are checked. */
  serviceAccount: text,
  audience: text,
  keysUrl: url.default('https://www.googleapis.com/oauth2/v3/certs'),
})

export const cluster = z
  .strictObject({
    /** A path, or a reference to the content. */
    kubeconfig: secret.optional(),
    context: text.optional(),
    server: url.optional(),
    certificateAuthority: secret.optional(),
    token: secret.optional(),
    eks: eks.optional(),
    gke: gke.optional(),
    inCluster: z.boolean().optional(),
    /** Users that `gatehouse manifests` binds our roles to, besides our ServiceAccount and the group `gatehouse`. */
    rbacUsers: z.array(text).default([]),
    /** Only a `serve --cluster` that names it works on it. */
    outbound: z.boolean().default(false),

    webhookToken: tokens.optional(),
    /** In place of `webhookToken` in the admission webhook's URL, which more people can read. */
    admissionToken: tokens.optional(),
    pubsub: pubsub.optional(),
    watch: z.boolean().default(false),

    namespace: dnsLabel.default('gatehouse-system'),
    mode: mode.default('active'),
    ...SECTIONS,
  })
  .refine(
    ({ kubeconfig, server, token, eks, gke, inCluster }) =>
      [kubeconfig, token, eks, gke, inCluster].filter(Boolean).length === 1 && (!!eks || !!server === !!(token ?? gke)),
    'expected one way to reach the cluster: kubeconfig, server with token, server with gke, eks, or inCluster',
  )

export type ClusterSettings = z.output<typeof cluster>
