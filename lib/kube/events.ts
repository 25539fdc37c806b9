import { randomBytes } from 'node:crypto'
import { MANAGER, refTo, type Cluster, type KubeEvent, type KubeObject } from '../contract/index.ts'
import { timestamp } from '../support/time.ts'
import { hasCause, isNotFound } from './api.ts'
import { EVENT } from './kinds.ts'

/** Creates an Event about an object. It succeeds without one when the namespace is gone or going. */
export async function createEvent(
  kube: Cluster,
  object: KubeObject,
  event: KubeEvent,
  { controller, now }: { controller: string; now: number },
): Promise<void> {
  const stem = object.metadata.name
    .slice(0, 200)
    .replace(/[^a-z0-9]+/g, '-')
    .replace(/^-|-$/g, '')
  const metadata = {
    namespace: object.metadata.namespace ?? 'default',
    name: `${stem}.${randomBytes(8).toString('hex')}`,
  }
  const body = {
    metadata,
    ...event,
    involvedObject: { apiVersion: object.apiVersion, ...refTo(object) },
    source: { component: MANAGER },
    reportingComponent: `${MANAGER}/${controller}`,
    firstTimestamp: timestamp(now),
    lastTimestamp: timestamp(now),
    count: 1,
  }
  await kube.create({ kind: EVENT, ...metadata }, body).catch((error: unknown) => {
    if (!isNotFound(error) && !hasCause(error, 'NamespaceTerminating')) throw error
  })
}
