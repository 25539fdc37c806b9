import { z } from 'zod'
import { keyName, type Key, type Step } from '../contract/index.ts'
import type { TaskResult } from '../engine/index.ts'
import { compareText, groupBy, unique } from '../support/collections.ts'
import { digest } from '../support/hash.ts'
import { abridged } from '../support/text.ts'
import { Refusal } from './context.ts'
import { cursorOf, fitting, pageShape, placeIn, type Paging } from './paging.ts'
import { keyShape, objectRef, texts } from './shapes.ts'

const MOST_MESSAGES = 100

const change = z.object({
  cluster: z.string(),
  key: keyShape.optional(),
  action: z.enum([
    ...(['create', 'update', 'adopt', 'revive', 'move', 'soft-delete', 'delete', 'forget'] as const),
    ...(['record', 'patch', 'stop', 'release', 'rebind', 'approve', 'restore'] as const),
    ...(['unsupported', 'meaning'] as const),
  ]),
  type: z.string(),
  name: z.string(),
  owner: objectRef.optional(),
  hosts: texts.optional(),
  why: z.string(),
  error: z.string().optional().describe('Why it cannot be done'),
  held: z.boolean().optional().describe('It waits for approval'),
  objects: z.int().optional().describe('It stands for the removals of this many objects, and counts as that many'),
})

/** One line of a plan. `unsupported` and `meaning` are findings: they are shown, and nothing is done about them. */
export type PlannedChange = z.output<typeof change>

export const planPage = pageShape(change).extend({
  hash: z.string().describe('Of the whole plan, and the same on every page'),
  counts: z.record(z.string(), z.int()).describe('By action, without what is held or cannot be done'),
  held: z.int(),
  blocked: z.int().describe('Changes that cannot be done'),
  warnings: texts,
  errors: texts.describe('Why the plan is incomplete'),
})
export type PlanPage = z.output<typeof planPage>

export const resultShape = z.object({
  finished: z.boolean().describe('If false, ask for the plan again and carry out what is left'),
  done: z.int(),
  started: z.boolean().optional().describe('The work was handed to a pass, and may still fail. The history will tell'),
  waiting: texts.describe('What will pass by itself'),
  errors: texts,
})
export type Result = z.output<typeof resultShape>

export interface Plan {
  changes: PlannedChange[]
  warnings?: string[]
  errors?: string[]
}

/** A plan that an operator must have seen before it is carried out. */
export interface Proposal extends Plan {
  carryOut(): Promise<TaskResult[]>
  /** Carrying it out only starts the work. */
  onlyStarts?: boolean
  /** Whose history it goes into, where the request names no cluster. */
  cluster?: string
}

export const merged = (plans: Plan[]): Required<Plan> => ({
  changes: plans.flatMap(({ changes }) => changes),
  warnings: plans.flatMap(({ warnings = [] }) => warnings),
  errors: plans.flatMap(({ errors = [] }) => errors),
})

export const isFinished = ({ waiting = [], errors = [] }: TaskResult): boolean => waiting.length + errors.length === 0

export const countOf = (changes: PlannedChange[]): number => changes.reduce((sum, { objects = 1 }) => sum + objects, 0)

export const changeFor = (key: Key, step: Step | Omit<PlannedChange, 'cluster'>): PlannedChange => ({
  cluster: key.cluster,
  key: keyName(key),
  ...step,
})

export const isFinding = ({ action }: PlannedChange): boolean => action === 'unsupported' || action === 'meaning'

/** What makes two changes the same. The reason of a step is left out, as it may name a time. */
const identityOfChange = (line: PlannedChange): string =>
  [line.cluster, line.key, line.type, line.name, line.action, !!line.held, isFinding(line) && line.why].join(' ')

const ordered = (changes: PlannedChange[]): PlannedChange[] =>
  changes
    .map((line) => ({ line, identity: identityOfChange(line) }))
    .sort((a, b) => compareText(a.identity, b.identity))
    .map(({ line }) => line)

/** `request` is the operation and its parameters, so that the hash of one plan never confirms another. */
const hashOf = (request: object, { changes }: Plan): string => digest([request, changes.map(identityOfChange).sort()])

const bounded = (messages: string[] = []): string[] => abridged(unique(messages), MOST_MESSAGES)

/** Nobody can have agreed to the part of a plan that could not be worked out. */
export function requireComplete({ errors = [] }: Plan): void {
  if (errors.length > 0)
    throw new Refusal('conflict', ['The plan is incomplete, so nothing was done', ...bounded(errors)].join('\n'))
}

export function pageOfPlan(request: object, plan: Plan, { limit, next }: Paging): PlanPage {
  const hash = hashOf(request, plan)
  const [shown, start] = placeIn(next, z.tuple([z.string(), z.int().min(0)])) ?? [hash, 0]
  if (shown !== hash) throw new Refusal('conflict', 'The plan has changed since its first page. Start again')
  const changes = ordered(plan.changes)
  const items = fitting(changes.slice(start), limit)
  const end = start + items.length
  const byAction = groupBy(
    changes.filter(({ error, held }) => !error && !held),
    ({ action }) => action,
  )
  return {
    items,
    next: end < changes.length ? cursorOf([hash, end]) : null,
    hash,
    counts: Object.fromEntries([...byAction].map(([action, own]) => [action, countOf(own)])),
    held: changes.filter(({ held }) => held).length,
    blocked: changes.filter(({ error }) => error).length,
    warnings: bounded(plan.warnings),
    errors: bounded(plan.errors),
  }
}

export async function confirm(request: object, proposal: Proposal, hash: string): Promise<Result> {
  if (hash !== hashOf(request, proposal))
    throw new Refusal('conflict', 'The plan is no longer the one with this hash. Nothing was done: look at it again')
  const parts = await proposal.carryOut()
  const waiting = bounded(parts.flatMap((part) => part.waiting ?? []))
  const errors = bounded(parts.flatMap((part) => part.errors ?? []))
  const done = parts.reduce((sum, part) => sum + (part.done ?? 0), 0)
  const started = proposal.onlyStarts && done > 0 && { started: true }
  return { finished: isFinished({ waiting, errors }), done, ...started, waiting, errors }
}
