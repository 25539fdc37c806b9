import type { ScheduledEvent, SQSEvent } from 'aws-lambda'
import { z } from 'zod'
import type { Measurement, Metric } from '../../contract/index.ts'
import { resync, targetFor, type Runtime } from '../../engine/index.ts'
import { FAILING_KEYS, gaugesOf, RESYNC_AGE } from '../../operations/inspect/gauges.ts'
import { all, inParallel } from '../../support/batches.ts'
import { centralClusters } from '../clusters.ts'
import { createRuntime } from '../runtime.ts'
import type { FleetConfig } from './baked.ts'
import { Batch } from './batch.ts'
import { platformFor, type Platform } from './platform.ts'

const resyncRequest = z.object({ cluster: z.string(), controller: z.string() })

/** One message, and so one invocation, for each controller of each cluster: none waits for another. */
export function fanOut({ resyncQueue }: Platform, { targets }: Runtime, only?: string): Promise<void> {
  const wanted = targets.filter(({ cluster }) => cluster === (only ?? cluster))
  return resyncQueue.send(wanted.map(({ cluster, name }) => ({ cluster, body: { cluster, controller: name } })))
}

/** The gauges come from the table, so they cover outbound clusters too. */
async function measure({ alarmMeter }: Platform, runtime: Runtime, cluster: string): Promise<void> {
  const controllers = runtime.routings(cluster)
  const gauges: Measurement[] = (
    await inParallel(controllers, ({ name }) => gaugesOf(runtime, { cluster, name }))
  ).flat()
  for (const gauge of gauges) runtime.meter.record(gauge)

  const valuesOf = (wanted: Metric) => gauges.filter(({ metric }) => metric === wanted).map(({ value }) => value)
  const labels = { cluster }
  alarmMeter.record({ metric: FAILING_KEYS, labels, value: valuesOf(FAILING_KEYS).reduce((a, b) => a + b, 0) })
  // While a controller has never resynced there is no age, and the alarm takes a missing one for too high.
  const ages = valuesOf(RESYNC_AGE)
  if (ages.length === controllers.length) alarmMeter.record({ metric: RESYNC_AGE, labels, value: Math.max(0, ...ages) })
}

/** The schedule invokes it to fan out, and the resync queue for each part. */
export function resyncHandler(config: FleetConfig, platform = platformFor(config)) {
  const runtime = createRuntime(config, platform.parts, { only: centralClusters(config) })
  return platform.handler(async (event: SQSEvent | ScheduledEvent) => {
    if (!('Records' in event)) {
      await fanOut(platform, runtime)
      await inParallel(Object.keys(config.clusters), (cluster) => measure(platform, runtime, cluster))
      return undefined
    }
    const batch = new Batch(event, resyncRequest, runtime.log)
    const parts = batch.messages.flatMap((message) => {
      const target = targetFor(runtime, message.body)
      return target ? [batch.attempt([message], () => resync(runtime, target))] : []
    })
    await all(parts)
    return batch.response()
  })
}
