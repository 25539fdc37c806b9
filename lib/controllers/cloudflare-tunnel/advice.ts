import type { Advice, Reader, Site } from '../../contract/index.ts'
import { DEPLOYMENT } from '../../kube/kinds.ts'
import type { Deployment } from '../../kube/objects.ts'
import { counted } from '../../support/text.ts'
import { CONNECTOR } from './connector.ts'
import type { Settings } from './settings.ts'

type Budget = NonNullable<Settings['connector']['podDisruptionBudget']>

/** Kubernetes rounds a percentage up. */
const podsIn = (count: number | string, replicas: number): number =>
  typeof count === 'number' ? count : Math.ceil((parseInt(count) * replicas) / 100)

const evictable = ({ minAvailable, maxUnavailable = 1 }: Budget, replicas: number): number =>
  minAvailable === undefined ? podsIn(maxUnavailable, replicas) : replicas - podsIn(minAvailable, replicas)

/** Whether the connector would outlast a node drain, and let one finish. */
export async function adviseOnConnector(
  { connector }: Settings,
  kube: Reader,
  site: Pick<Site, 'cluster' | 'namespace'>,
): Promise<Advice[]> {
  const { enabled, namespace = site.namespace, podDisruptionBudget: budget } = connector
  if (!enabled) return []
  const replicas =
    connector.replicas ?? (await kube.get<Deployment>(DEPLOYMENT, namespace, CONNECTOR))?.spec?.replicas ?? 1
  const [check, section] = ['connector', `clusters.${site.cluster}.cloudflare.connector`]
  const count = counted(replicas, 'replica')
  if (replicas < 2) {
    const detail = `it has ${count}, so every host is down ${replicas > 0 ? 'while that pod is moved or restarted' : 'now'}`
    return [{ check, detail, fix: `set replicas: 2 and podDisruptionBudget: { enabled: true } in ${section}` }]
  }
  if (!budget?.enabled) return [{ check, detail: count }]
  if (evictable(budget, replicas) > 0) return [{ check, detail: `${count}, with a PodDisruptionBudget` }]
  const detail = `its PodDisruptionBudget lets none of its ${count} be evicted, so a node drain would never finish`
  return [{ check, detail, fix: `use maxUnavailable: 1 in ${section}.podDisruptionBudget` }]
}
