import { idOf, isTerminating, type DesiredState, type Resource, type Site, type View } from '../../contract/index.ts'
import { INGRESS } from '../../kube/kinds.ts'
import { expectRoutes } from '../../providers/cloudflare/route-driver.ts'
import { TUNNEL, type Tunnels } from '../../providers/cloudflare/tunnel-driver.ts'
import { readIngresses } from '../../routes/ingress.ts'
import { hostsIn } from '../../routes/problems.ts'
import { all } from '../../support/batches.ts'
import { chainsOf } from './chains.ts'
import { connectorResources } from './connector.ts'
import { publishHosts, routeId } from './hosts.ts'
import type { Settings } from './settings.ts'
import { reporter } from './status.ts'
import { staged, UNKNOWN } from './switchover.ts'
import { translate } from './translate.ts'

export const FINALIZER = 'strrl.dev/cloudflare-tunnel-ingress-controller-controlled'

export async function desiredState(
  view: View,
  settings: Settings,
  site: Site,
  tunnels: Tunnels,
): Promise<DesiredState> {
  const { kube, records } = view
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
  const [{ ours, others, unclassed }, connector] = await all([
    readIngresses(kube, settings),
    connectorResources(view, { tunnels, tunnel: { ...outputs, resourceId }, namespace, options }),
  ])
  const sources = await translate(
    kube,
    ours.filter((ingress) => !isTerminating(ingress)),
    settings,
  )
  const leaving = [
    ...ours.filter(isTerminating).map((object) => ({ object, foreign: false })),
    ...others
      .filter(({ metadata }) => metadata.finalizers?.includes(FINALIZER))
      .map((object) => ({ object, foreign: true })),
  ]
  const spec = { tunnelId: outputs.id ?? UNKNOWN, tunnelName }
  const hosts = publishHosts(sources, { records, confineHosts, tunnel: { resourceId, spec } })
  const wanted = { name: tunnelName, id: outputs.id, connector: connector.resources, hosts }
  const { resources, switchover, incomplete, ...later } = await staged(view, tunnels, wanted)
  await expectRoutes(view.context, resources, records)

  return {
    ...later,
    resources: [tunnel, ...resources],
    subjects: [
      ...sources.map(({ ingress }) => ({ kind: INGRESS, object: ingress, managed: true })),
      ...leaving.map((it) => ({ ...it, kind: INGRESS, managed: false, waitsFor: hostsIn(it.object).map(routeId) })),
    ],
    incomplete: incomplete ?? [connector, ...sources].find((part) => part.incomplete)?.incomplete,
    report: reporter(
      sources,
      leaving.map(({ object }) => object),
      { tunnelId: resourceId, switchover },
    ),
    hosts: chainsOf(sources, unclassed, {
      tunnel: { name: tunnelName, id: resourceId },
      connectorNamespace: options.enabled ? namespace : undefined,
    }),
  }
}
