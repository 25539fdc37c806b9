import { z } from 'zod'
import { text } from './values.ts'

export const awsRegion = z.string().regex(/^[a-z]{2,4}(-[a-z]+)+-\d+$/, 'expected an AWS region, such as us-east-1')

const RETENTIONS = [
  1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653,
]

/** Settings of the AWS stack. `serve` uses only the region, for SSM and the table. */
export const aws = z.strictObject({
  region: awsRegion.optional(),
  /** The stack is `gatehouse-<stage>`. */
  stage: z
    .string()
    .regex(/^[a-z0-9][a-z0-9-]{0,23}$/, 'expected up to 24 lower-case letters, digits and hyphens')
    .default('prod'),
  /** Switch it off to use a table that exists, such as one that a deleted stack left. */
  createTable: z.boolean().default(true),
  /** `{env: NAME}` is read from `<parameterPrefix>/NAME`. By default `/gatehouse/<stage>`. */
  parameterPrefix: z
    .string()
    .regex(/^(\/[\w.-]+)+$/, 'expected an SSM path, such as /gatehouse/prod')
    .optional(),
  /** The key that the parameters are encrypted with, if it is not the account's default. */
  kmsKeyArn: text.optional(),
  adminAuth: z.enum(['iam', 'token']).default('iam'),
  /** How many worker invocations may run at once. */
  workers: z.int().min(2).max(1000).default(10),
  /** Of the worker, resync and admin functions, in MB. */
  memory: z.int().min(256).max(10_240).default(1024),
  logRetentionDays: z.literal(RETENTIONS).default(30),
  /** CloudWatch charges for each metric. With `alarms`, only those that the alarms read are written. */
  metrics: z.enum(['all', 'alarms']).default('all'),
  /** An SNS topic that the alarms notify. */
  alarmTopicArn: text.optional(),
  /** For the functions that reach clusters. */
  vpc: z.strictObject({ subnetIds: z.array(text).min(1), securityGroupIds: z.array(text).min(1) }).optional(),
})
