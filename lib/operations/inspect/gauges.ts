import type { Measurement, Metric } from '../../contract/index.ts'
import type { Runtime, Target } from '../../engine/index.ts'
import { all, inParallel } from '../../support/batches.ts'
import { SECOND } from '../../support/time.ts'
import { tally } from './work.ts'

const gauge = (name: string, help: string): Metric => ({ name, help, type: 'gauge' })

const PENDING_KEYS = gauge('gatehouse_pending_keys', 'Keys that are marked, due or being worked on')
export const FAILING_KEYS = gauge('gatehouse_failing_keys', 'Keys whose last pass ended with an error')
const HELD_OBJECTS = gauge('gatehouse_held_objects', 'Objects whose removal waits for approval')
export const RESYNC_AGE = gauge('gatehouse_resync_age_seconds', 'Time since the last resync that succeeded')

/** The state of one controller in one cluster, read from the table. */
export async function gaugesOf(
  { state, clock }: Runtime,
  { cluster, name }: Pick<Target, 'cluster' | 'name'>,
): Promise<Measurement[]> {
  const [items, heartbeats] = await all([state.work.list(cluster, name), state.clusters.heartbeats(cluster)])
  const { succeededAt, gauges = [] } = heartbeats.find(({ controller }) => controller === name) ?? {}
  const now = clock.now()
  const labels = { cluster, controller: name }
  const { pending, failingKeys, held } = tally(items, now)
  return [
    { metric: PENDING_KEYS, labels, value: pending },
    { metric: FAILING_KEYS, labels, value: failingKeys },
    { metric: HELD_OBJECTS, labels, value: held },
    ...(succeededAt === undefined ? [] : [{ metric: RESYNC_AGE, labels, value: (now - succeededAt) / SECOND }]),
    ...gauges.map((measurement) => ({ ...measurement, labels: { ...measurement.labels, cluster } })),
  ]
}

export async function fleetGauges(runtime: Runtime): Promise<Measurement[]> {
  return (await inParallel(runtime.targets, (target) => gaugesOf(runtime, target))).flat()
}
