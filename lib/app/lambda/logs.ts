import { Receiver } from '../../engine/receiver.ts'
import { inParallel } from '../../support/batches.ts'
import { openLogDelivery } from '../../triggers/cloudwatch.ts'
import { createIntake } from '../intake.ts'
import type { IntakeConfig } from './baked.ts'
import { platformFor } from './platform.ts'

/** EKS audit logs. Lambda retries an invocation that fails, and then hands it to the dead-letter queue. */
export function logsHandler(config: IntakeConfig, platform = platformFor(config)) {
  const receiver = new Receiver(createIntake(config, platform.parts))
  return platform.handler(async (event: unknown) => {
    const delivery = openLogDelivery(event)
    if (!delivery) return []
    const { logGroup } = delivery
    const clusters = Object.keys(config.clusters).filter((name) => config.clusters[name]?.logGroup === logGroup)
    if (clusters.length === 0) platform.parts.log.warn({ logGroup }, 'no cluster has this log group')
    return inParallel(clusters, (cluster) => receiver.receive(cluster, 'cloudwatch', delivery.read(cluster)))
  })
}
