import { z } from 'zod'
import { exclusiveResources, unmetNeeds } from '../controllers/index.ts'
import { isSafeUrl, SAFE_URL } from '../support/loopback.ts'
import { canonicalHost, OBJECT_NAME } from '../support/names.ts'
import { DAY, MINUTE, parseDuration, SECOND } from '../support/time.ts'
import { aws } from './aws.ts'
import { cluster } from './cluster.ts'
import { duration, secret, text, tokens, url } from './values.ts'

const listen = z.strictObject({
  host: text.default('127.0.0.1'),
  port: z.int().min(0).max(65535).default(8080),
  tls: z.strictObject({ certFile: text, keyFile: text }).optional(),
})

const state = z
  .strictObject({
    directory: text.optional(),
    table: text.optional(),
    region: text.optional(),
    endpoint: url.optional(),
  })
  .refine(({ directory, table }) => !(directory && table), 'expected either directory or table, not both')
  .refine(({ table, region, endpoint }) => table ?? !(region ?? endpoint), 'expected table beside region or endpoint')

const clusterName = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,62}$/, 'expected a cluster name of letters, digits, ".", "_" and "-"')

const positive = (fallback: string) =>
  duration(fallback).refine((value) => value >= SECOND / 10, 'expected at least 100ms')

const RETENTION = 'expected a duration of at least 1m, such as 30d or 12h'
const withDays = (value: string): number =>
  /^\d{1,5}d$/.test(value) ? parseInt(value) * DAY : (parseDuration(value) ?? 0)

const history = z.strictObject({
  retention: z
    .string({ error: RETENTION })
    .refine((value) => withDays(value) >= MINUTE, RETENTION)
    .transform(withDays)
    .prefault('30d'),
  maxEntries: z.int().min(1).max(100_000).default(10_000),
})

const destination = z.strictObject({
  url: secret.refine((ref) => typeof ref !== 'string' || isSafeUrl(ref), SAFE_URL),
  format: z.enum(['json', 'slack']).default('json'),
})

const hostPattern = z
  .string()
  .transform(canonicalHost)
  .refine(
    (name) => name === '*' || OBJECT_NAME.test(name.replace(/^\*\./, '')),
    'expected a host such as shop.example.com, *.example.com for every name below it, or * for all',
  )

const failover = z.strictObject({
  hosts: z.array(hostPattern).min(1),
  after: duration('2m').refine((value) => value >= SECOND, 'expected at least 1s'),
})

export const schema = z
  .strictObject({
    listen: listen.prefault({}).describe('Where `gatehouse serve` listens'),
    state: state.prefault({}).describe('A directory for the embedded store, or a DynamoDB table'),
    adminToken: tokens.optional().describe('Opens the admin API, the dashboard and the metrics'),
    readOnlyToken: tokens.optional().describe('Like adminToken, but it can change nothing'),
    logLevel: z.enum(['debug', 'info', 'warn', 'error', 'silent']).default('info'),
    resyncInterval: positive('5m').describe('How often everything is compared with the cluster and the cloud'),
    softDeleteGrace: duration('24h').describe('How long certificates and reserved domains outlive their objects'),
    deletionHold: z
      .strictObject({ objects: z.int().min(0).default(10), share: z.number().min(0).max(1).default(0.5) })
      .prefault({})
      .describe('Removals wait for approval when more objects than both of these vanish unseen'),
    timeouts: z
      .strictObject({ pass: positive('60s'), call: positive('15s') })
      .prefault({})
      .describe('The longest that one pass, and one call within it, may take'),
    history: history.prefault({}).describe('How long the history is kept, and how many entries of each cluster'),
    notifications: z
      .array(destination)
      .max(10)
      .default([])
      .describe('Where to post when hosts start or stop failing or fail over, and when a hold begins'),
    failover: failover
      .optional()
      .describe('Which hosts move to a standby when their tunnel is down, and after how long'),
    aws: aws.prefault({}),
    clusters: z
      .record(clusterName, cluster)
      .describe('By name: how each is reached, and a section for each controller'),
  })
  .superRefine(({ clusters }, context) => {
    const users = new Map<string, string>()
    for (const [name, sections] of Object.entries(clusters)) {
      for (const { path, message } of unmetNeeds(sections))
        context.addIssue({ code: 'custom', path: ['clusters', name, ...path], message })
      for (const { controller, id, noun, field } of exclusiveResources(sections)) {
        const other = users.get(`${controller}/${id}`)
        const message = `expected a ${noun} of its own, but the cluster ${other ?? ''} names this one too`
        if (other) context.addIssue({ code: 'custom', path: ['clusters', name, controller, field], message })
        users.set(`${controller}/${id}`, name)
      }
    }
  })

/** Plain data: durations are milliseconds, and secrets are still references. */
export type Config = z.output<typeof schema> & {
  /** The directory that relative paths start from. */
  baseDirectory: string
}
