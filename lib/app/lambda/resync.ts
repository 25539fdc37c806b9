import type { ScheduledEvent, SQSEvent } from 'aws-lambda'
import { z } from 'zod'
import { resync, targetFor, type Runtime } from '../../engine/index.ts'
import { targetsIn } from '../../operations/clusters.ts'
import { all } from '../../support/batches.ts'
import { centralClusters } from '../clusters.ts'
import { createRuntime } from '../runtime.ts'
import type { FleetConfig } from './baked.ts'
import { Batch } from './batch.ts'
import { measureFleet } from './measure.ts'
import { platformFor, type Platform } from './platform.ts'

const resyncRequest = z.object({ cluster: z.string(), controller: z.string() })

/** One message, and so one invocation, for each controller of each cluster: none waits for another. */
export function fanOut({ resyncQueue }: Platform, runtime: Runtime, only?: string): Promise<void> {
  const wanted = targetsIn(runtime, only)
  return resyncQueue.send(wanted.map(({ cluster, name }) => ({ cluster, body: { cluster, controller: name } })))
}

/** The schedule invokes it to fan out, and the resync queue for each part. */
export function resyncHandler(config: FleetConfig, platform = platformFor(config)) {
  const runtime = createRuntime(config, platform.parts, { only: centralClusters(config) })
  return platform.handler(async (event: SQSEvent | ScheduledEvent) => {
    if (!('Records' in event)) {
      await fanOut(platform, runtime)
      await measureFleet({ config, runtime }, platform.alarmMeter)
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
