import {
  idOf,
  isTerminating,
  KEEP,
  placeOf,
  type DesiredState,
  type Resource,
  type Site,
  type View,
} from '../../contract/index.ts'
import { expectRoutes } from '../../providers/cloudflare/route-driver.ts'
import { TUNNEL, type Tunnels } from '../../providers/cloudflare/tunnel-driver.ts'
import { CLOUDFLARE_ACCESS, type CloudflareAccess } from '../../routes/access.ts'
import type { ServedGateways } from '../../routes/gateway-api/exposure.ts'
import { readIngresses } from '../../routes/ingress.ts'
import { all } from '../../support/batches.ts'
import { reportOnAccess } from './access/status.ts'
import { withinCapacity } from './capacity.ts'
import { chainsOf } from './chains.ts'
import { connectorResources } from './connector.ts'
import { readGateways, routeSources } from './gateways.ts'
import { publicationOf } from './publication.ts'
import type { Settings } from './settings.ts'
import { reporter } from './status.ts'
import { accessSubject, ingressSubjects, routeSubjects } from './subjects.ts'
import { staged, UNKNOWN } from './switchover.ts'
import { translate } from './translate.ts'
import { onceServed } from './upcoming.ts'

export interface Setup {
  settings: Settings
  site: Site
  tunnels: Tunnels
  /** Absent when no controller serves Gateways. */
  served?: ServedGateways
}

export async function desiredState(view: View, { settings, site, tunnels, served }: Setup): Promise<DesiredState> {
  const { kube, records, now } = view
  const { accountId, tunnelName, connector: options } = settings
  const own: Resource = {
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
  const [{ ours, others, unclassed }, gateways, connector] = await all([
    readIngresses(kube, settings),
    readGateways(kube, settings, served),
    connectorResources(view, { tunnels, tunnel: { ...outputs, resourceId }, namespace, options }),
  ])
  const [ingresses, accesses] = await all([
    translate(
      kube,
      ours.filter((ingress) => !isTerminating(ingress)),
      settings,
    ),
    // After their targets, so that a pass which sees a host also sees the protection that was applied before it.
    settings.access ? kube.list<CloudflareAccess>(CLOUDFLARE_ACCESS) : [],
  ])
  const routes = routeSources(gateways, ingresses, records, settings)
  const sources = [...ingresses, ...routes]
  const frozen = gateways.filter(({ hosts }) => !hosts).map(({ gateway }) => placeOf(gateway.metadata))
  const tunnel = { resourceId, spec: { tunnelId: outputs.id ?? UNKNOWN, tunnelName } }
  const publication = publicationOf(view, settings, { sources, accesses, tunnel, frozen })
  const hosts = withinCapacity(publication.resources, sources, records)

  const wanted = { name: tunnelName, id: outputs.id, connector: connector.resources, hosts }
  const { resources, switchover, incomplete, upcoming = [], dueAt } = await staged(view, tunnels, wanted)
  await expectRoutes(view.context, resources, records)
  const subjects = ingressSubjects(ours, others)
  const leaving = subjects.filter(({ managed }) => !managed).map(({ object }) => object)
  const report = reporter({ sources, leaving, gateways }, { tunnelId: resourceId, switchover })
  const desired = [own, ...publication.applicationResources, ...resources]
  const later = [...upcoming, ...publication.upcoming]
  const named = [...desired.filter(({ spec }) => spec !== KEEP), ...later]
  return {
    resources: desired,
    subjects: [
      ...subjects,
      ...(settings.gatewayNamespaces ? await routeSubjects(kube, routes) : []),
      ...accesses.map(accessSubject),
    ],
    dueAt,
    upcoming: [...later, ...onceServed(view, settings, { gateways, accesses, tunnel, named })],
    incomplete: incomplete ?? [connector, ...sources].find((part) => part.incomplete)?.incomplete,
    report: (latest, steps) => [
      ...report(latest, steps),
      ...publication.applications.flatMap((it) => reportOnAccess(it, latest, now)),
    ],
    hosts: chainsOf(sources, unclassed, {
      tunnel: { name: tunnelName, id: resourceId },
      connectorNamespace: options.enabled ? namespace : undefined,
      logins: publication.logins,
    }),
  }
}
