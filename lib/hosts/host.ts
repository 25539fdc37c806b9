import { z } from 'zod'
import { STAGES } from '../contract/index.ts'

/** Worst first. */
export const HEALTHS = ['failing', 'waiting', 'ready', 'leaving'] as const
export const healthShape = z.enum(HEALTHS)

const stage = z.enum(STAGES)
const time = z.number().optional()
const label = z.string().describe('What a user would call it, such as "Tunnel route"')

const cause = z.object({
  code: z.string().describe('Names the kind of cause, and never changes'),
  message: z.string(),
  fix: z.string(),
  stage,
  object: z.string().optional().describe('KIND/NAMESPACE/NAME of the object to look at'),
})

const step = z.object({
  stage,
  label,
  name: z.string(),
  health: healthShape,
  problem: z.string().optional().describe('Why it is failing or out of date, or what it waits for'),
  fix: z.string().optional(),
  object: z.string().optional().describe('The object that it is needed for'),
  outdated: z.boolean().optional().describe('An earlier version serves'),
  unverified: z.string().optional().describe('Why the last resync could not look at it'),
  since: time,
  retryAt: time,
  purgeAt: time,
  expiresAt: time,
})

const resource = step.pick({ label: true, name: true, health: true, problem: true }).extend({
  stage: stage.extract(['route', 'dns', 'certificate']),
  key: z.string(),
  type: z.string(),
  since: time,
  retryAt: time,
  purgeAt: time,
})

export const hostShape = z.object({
  cluster: z.string(),
  host: z.string(),
  health: healthShape,
  cause: cause.optional().describe('Why it is not ready'),
  since: time.describe('Since when that cause has held'),
  outdated: cause.optional().describe('Why an earlier version serves in place of what is written'),
  unverified: z.string().optional().describe('Why this verdict may be behind the facts'),
  holder: z.string().optional().describe('The cluster that its DNS record is for'),
  moving: z.boolean().optional().describe('The holder has changed, and DNS has not followed yet'),
  standby: z.boolean().optional().describe('This cluster wants it, and another holds it'),
  standbys: z
    .array(z.object({ cluster: z.string(), ready: z.boolean(), why: z.string().optional().describe('Why it is not') }))
    .optional()
    .describe('The clusters that want it and do not hold it'),
  replaced: z.string().optional().describe('The DNS records that it took the place of, which can be put back'),
  objects: z.array(z.object({ name: z.string().describe('KIND/NAMESPACE/NAME'), warnings: z.array(z.string()) })),
  chain: z.array(step).describe('Everything that a request to it depends on, by stage'),
  links: z.array(resource).describe('The resources on record for it, by stage'),
})

export type Health = z.output<typeof healthShape>
export type Host = z.output<typeof hostShape>
export type HostCause = z.output<typeof cause>
export type HostStep = z.output<typeof step>
