import { z } from 'zod'
import { secret, text, url } from './values.ts'

const federation = z.strictObject({
  audience: z
    .string()
    .regex(/^\/\/iam\.googleapis\.com\/.+\/providers\/.+/, 'expected //iam.googleapis.com/projects/.../providers/<id>'),
  serviceAccount: z
    .string()
    .regex(/^[\w.-]+@[\w.-]+$/, "expected a service account's email address")
    .optional(),
  region: text.optional(),
  tokenUrl: url.default('https://sts.googleapis.com/v1/token'),
  iamCredentialsUrl: url.default('https://iamcredentials.googleapis.com/v1'),
})

/** The three ways to sign in to Google Cloud, for a GKE cluster or for a Google API. */
export const googleAuth = { accessToken: secret.optional(), key: secret.optional(), federation: federation.optional() }
