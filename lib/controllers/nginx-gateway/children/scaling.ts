import { apiVersionOf, type Resource } from '../../../contract/index.ts'
import { AUTOSCALER, DEPLOYMENT } from '../../../kube/kinds.ts'
import { objectId } from '../../../kube/object-driver.ts'
import type { Deployment } from '../../../kube/objects.ts'
import type { Autoscaling, WorkloadSpec } from '../proxy-schema.ts'
import type { Facts, Family } from './family.ts'

/**
 * The replicas to apply. With an autoscaler, the last number is applied until the autoscaler has changed it: to stop
 * sooner would make the API server reset the field to 1, and to go on longer would be a fight.
 */
export async function replicasFor(
  { kube, records }: Facts,
  { namespace, name }: Family,
  workload: WorkloadSpec,
): Promise<number | undefined> {
  const { replicas, autoscaling } = workload
  if (!autoscaling?.enable) return replicas
  const live = await kube.get<Deployment>(DEPLOYMENT, namespace, name)
  if (!live) return replicas ?? autoscaling.minReplicas
  const record = records.get(objectId(DEPLOYMENT, namespace, name))
  const current = live.spec?.replicas
  return !record?.notes || record.notes.replicas === current ? current : undefined
}

export function autoscaler(family: Family, autoscaling: Autoscaling): Resource {
  const { minReplicas, maxReplicas, behavior } = autoscaling
  const targets = {
    cpu: autoscaling.targetCPUUtilizationPercentage,
    memory: autoscaling.targetMemoryUtilizationPercentage,
  }
  const metrics = [
    ...Object.entries(targets)
      .filter(([, percentage]) => percentage !== undefined)
      .map(([name, averageUtilization]) => ({
        type: 'Resource',
        resource: { name, target: { type: 'Utilization', averageUtilization } },
      })),
    ...(autoscaling.metrics ?? []),
  ]
  const scaleTargetRef = { apiVersion: apiVersionOf(DEPLOYMENT), kind: DEPLOYMENT.kind, name: family.name }
  const spec = { scaleTargetRef, minReplicas, maxReplicas, behavior, ...(metrics.length > 0 && { metrics }) }
  const needs = [objectId(DEPLOYMENT, family.namespace, family.name)]
  return family.child(AUTOSCALER, { metadata: family.metadata(), spec }, { needs })
}
