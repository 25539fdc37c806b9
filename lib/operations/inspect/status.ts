import { z } from 'zod'
import { keyName } from '../../contract/index.ts'
import type { Runtime } from '../../engine/index.ts'
import type { Heartbeat } from '../../state/clusters.ts'
import type { Work } from '../../state/work.ts'
import { all, inParallel } from '../../support/batches.ts'
import { earliest, unique } from '../../support/collections.ts'
import { counted } from '../../support/text.ts'
import { MINUTE, timestamp } from '../../support/time.ts'
import { clusterNames, inCharge, targetsIn } from '../clusters.ts'
import type { OperationContext } from '../context.ts'
import { keyShape, texts, time } from '../shapes.ts'
import { tally } from './work.ts'

const MOST_FAILING = 100

const counts = {
  keys: z.int(),
  pending: z.int().describe('Keys that are marked, due or being worked on'),
  failingKeys: z.int(),
  held: z.int().describe('Objects whose removal waits for approval'),
}

const controllerStatus = z.object({
  controller: z.string(),
  runsHere: z.boolean().describe('False when it is known from the table alone'),
  ...counts,
  observing: z.string().optional().describe('Why it only plans'),
  plannedSteps: z.int().optional().describe('How many steps it would take if it did not only plan'),
  at: time.optional().describe('When the last resync began'),
  succeededAt: time.optional(),
  took: z.number().optional(),
  marked: z.int().optional().describe('Keys in which the last resync found a difference'),
  error: z.string().optional().describe('Why the last resync failed'),
  findings: texts.optional(),
})

export const clusterStatus = z.object({
  name: z.string(),
  identity: z.string().optional().describe('The UID of kube-system at first contact'),
  stopped: z.enum(['paused', 'drained']).optional(),
  lastEventAt: time.optional(),
  lastResyncAt: time.optional(),
  ...counts,
  failing: z
    .array(z.object({ key: keyShape, error: z.string(), dueAt: time.optional() }))
    .describe(`The first ${MOST_FAILING}; /work has them all`),
  attention: texts.describe('What an operator should look at. Empty when all is well'),
  controllers: z.array(controllerStatus),
})

export type ControllerStatus = z.output<typeof controllerStatus>
export type ClusterStatus = z.output<typeof clusterStatus>

function controllersOf(runtime: Runtime, cluster: string, items: Work[], heartbeats: Heartbeat[]): ControllerStatus[] {
  const targets = targetsIn(runtime, cluster)
  const recorded = [...heartbeats, ...items.map(({ key }) => key)].map(({ controller }) => controller)
  return unique([...targets.map(({ name }) => name), ...recorded]).map((controller) => {
    const target = targets.find(({ name }) => name === controller)
    const own = items.filter(({ key }) => key.controller === controller)
    const { at, succeededAt, took, marked, error, findings } =
      heartbeats.find((heartbeat) => heartbeat.controller === controller) ?? {}
    const planning = own.flatMap(({ observing }) => observing ?? [])
    const observing = target?.mode === 'observe' ? 'its mode is "observe"' : planning[0]?.why
    return {
      controller,
      runsHere: target !== undefined,
      ...tally(own, runtime.clock.now()),
      observing,
      plannedSteps: observing ? planning.reduce((sum, { steps }) => sum + steps, 0) : undefined,
      ...{ at, succeededAt, took, marked, error, findings },
    }
  })
}

/** Three resyncs in a row have not happened. */
export const isOverdue = ({ config, runtime }: OperationContext, succeededAt: number): boolean =>
  runtime.clock.now() - succeededAt > Math.max(3 * config.resyncInterval, MINUTE)

function attentionFor(context: OperationContext, status: Omit<ClusterStatus, 'attention'>): string[] {
  const { name, stopped, held, failingKeys, controllers } = status
  if (stopped) return [`It is ${stopped}: nothing is reconciled until "gatehouse resume ${name}"`]
  return [
    held > 0 && `The removals for ${counted(held, 'object')} wait for "gatehouse approve ${name}"`,
    failingKeys > 0 && `${counted(failingKeys, 'key')} failing`,
    ...inCharge(controllers).flatMap(({ controller, error, succeededAt }) => [
      error && `The last resync of ${controller} failed: ${error}`,
      !error &&
        succeededAt !== undefined &&
        isOverdue(context, succeededAt) &&
        `${controller} has not resynced since ${timestamp(succeededAt)}`,
    ]),
  ].filter((sentence) => typeof sentence === 'string')
}

/** Read from the table alone, so it works while clusters and providers are down. */
export async function fleetStatus(context: OperationContext, only?: string): Promise<ClusterStatus[]> {
  const { runtime } = context
  const { state, clock } = runtime
  return inParallel(await clusterNames(runtime, only), async (name) => {
    const [{ identity, stopped, lastEventAt }, items, heartbeats] = await all([
      state.clusters.get(name),
      state.work.list(name),
      state.clusters.heartbeats(name),
    ])
    const failing = items.flatMap(({ key, error, dueAt }) => (error ? [{ key: keyName(key), error, dueAt }] : []))
    const status = {
      ...{ name, identity, stopped, lastEventAt },
      lastResyncAt: earliest(heartbeats.map(({ succeededAt }) => succeededAt)),
      ...tally(items, clock.now()),
      failing: failing.slice(0, MOST_FAILING),
      controllers: controllersOf(runtime, name, items, heartbeats),
    }
    return { ...status, attention: attentionFor(context, status) }
  })
}
