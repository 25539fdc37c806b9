import { Receiver } from '../../engine/index.ts'
import { inParallel } from '../../support/batches.ts'
import { openLogDelivery } from '../../triggers/cloudwatch.ts'
import { createDispatcher } from '../dispatcher.ts'
import type { DispatcherConfig } from './baked.ts'
import { platformFor } from './platform.ts'

/** EKS audit logs. Lambda retries an invocation that fails, and then hands it to the dead-letter queue. */
export function logsHandler(config: DispatcherConfig, platform = platformFor(config)) {
  const receiver = new Receiver(createDispatcher(config, platform.parts))
  return platform.handler(async (event: unknown) => {
    const delivery = openLogDelivery(event)
    if (!delivery) return []
    const { logGroup } = delivery
    const clusters = Object.keys(config.clusters).filter((name) => config.clusters[name]?.logGroup === logGroup)
    if (clusters.length === 0) platform.parts.log.warn({ logGroup }, 'no cluster has this log group')
    return inParallel(clusters, (cluster) => receiver.receive(cluster, 'cloudwatch', delivery.read(cluster)))
  })
}
