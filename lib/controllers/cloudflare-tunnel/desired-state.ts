import { idOf, isTerminating, type DesiredState, type Resource, type Site, type View } from '../../contract/index.ts'
import { INGRESS } from '../../kube/kinds.ts'
import { expectRoutes } from '../../providers/cloudflare/route-driver.ts'
import { TUNNEL, type Tunnels } from '../../providers/cloudflare/tunnel-driver.ts'
import { readIngresses } from '../../routes/ingress.ts'
import { hostsIn } from '../../routes/problems.ts'
import { all } from '../../support/batches.ts'
import { SECOND } from '../../support/time.ts'
import { connectorResources } from './connector.ts'
import { publishHosts, routeId } from './hosts.ts'
import type { Settings } from './settings.ts'
import { reporter } from './status.ts'
import { translate } from './translate.ts'

export const FINALIZER = 'strrl.dev/cloudflare-tunnel-ingress-controller-controlled'

const RETRY_UNKNOWN = 10 * SECOND

export async function desiredState(
  view: View,
  settings: Settings,
  site: Site,
  tunnels: Tunnels,
): Promise<DesiredState> {
  const { kube, records, now } = view
  const { accountId, tunnelName, confineHosts, connector: options } = settings
  const tunnel: Resource = {
    type: TUNNEL,
    name: tunnelName,
    spec: { accountId },
    removal: 'retain',
    sharing: 'exclusive',
  }
  const resourceId = idOf({ type: TUNNEL, name: tunnelName })
  const record = records.get(resourceId)
  const outputs = record?.state === 'active' ? record.outputs : {}

  const namespace = options.namespace ?? site.namespace
  const [{ ours, others }, connector] = await all([
    readIngresses(kube, settings),
    connectorResources(view, { tunnels, tunnel: { ...outputs, resourceId }, namespace, options }),
  ])
  const sources = await translate(
    kube,
    ours.filter((ingress) => !isTerminating(ingress)),
    settings,
  )
  const leaving = [
    ...ours.filter(isTerminating),
    ...others.filter(({ metadata }) => metadata.finalizers?.includes(FINALIZER)),
  ]
  const spec = outputs.id ? { tunnelId: outputs.id, tunnelName } : undefined
  const hosts = publishHosts(sources, { records, confineHosts, tunnel: { resourceId, spec } })
  await expectRoutes(view.context, hosts, records)

  return {
    resources: [tunnel, ...connector.resources, ...hosts],
    subjects: [
      ...sources.map(({ ingress }) => ({ kind: INGRESS, object: ingress, managed: true })),
      ...leaving.map((object) => ({ kind: INGRESS, object, managed: false, waitsFor: hostsIn(object).map(routeId) })),
    ],
    dueAt: [connector, ...sources].some(({ incomplete }) => incomplete) ? now + RETRY_UNKNOWN : undefined,
    report: reporter(sources, leaving, resourceId),
  }
}
