import {
  addressOf,
  changeOfMeaning,
  Failure,
  NO_RECORDS,
  unsupported,
  type Context,
  type Finding,
  type Migration,
  type Seed,
  type Tagged,
} from '../../contract/index.ts'
import { DEPLOYMENT, SECRET } from '../../kube/kinds.ts'
import type { Deployment } from '../../kube/objects.ts'
import { ZONE_GONE, ZONE_UNREADABLE, zoneFor, type CloudflareDns } from '../../providers/cloudflare/dns.ts'
import { DNS, taggedHosts, type HostOutputs, type HostSpec } from '../../providers/cloudflare/host-driver.ts'
import { isLocal, localTunnel, type Tunnels } from '../../providers/cloudflare/tunnel-driver.ts'
import { ignoring } from '../../providers/failures.ts'
import type { ServedGateways } from '../../routes/gateway-api/exposure.ts'
import { DEFAULT_BACKEND, readIngresses } from '../../routes/ingress.ts'
import { inParallel } from '../../support/batches.ts'
import { groupBy } from '../../support/collections.ts'
import { CONNECTOR, TOKEN_SECRET } from './connector.ts'
import { readGateways, routeSources } from './gateways.ts'
import { publishHosts, routeId } from './hosts.ts'
import { tunnelProblem } from './problems.ts'
import { KEY } from './routing.ts'
import type { Settings } from './settings.ts'
import type { Source } from './source.ts'
import { UNKNOWN } from './switchover.ts'
import { translate } from './translate.ts'

export interface Migrating {
  settings: Settings
  namespace: string
  tunnels: Tunnels
  dns: CloudflareDns
  served?: ServedGateways
}

function findingsOn({ object: ingress, claims, problems }: Source): Finding[] {
  const changed = claims
    .filter(({ match, path }) => match.pattern && match.pattern !== path)
    .map(({ host, path, field, match }) => {
      const message = match.exact
        ? `${host}${path} is Exact, which kept this Ingress from being published; it now will be`
        : `${host}${path} matched anywhere in a path, as a regular expression; it now matches whole segments from the start`
      return tunnelProblem('PathMeaningChanged', ingress, message, { field, hosts: [host] })
    })
  const defaults = claims
    .filter(({ field }) => field === DEFAULT_BACKEND)
    .map(({ host, field }) => {
      const message = `${field} was ignored; it now serves the paths of ${host} that no rule matches`
      return tunnelProblem('PathMeaningChanged', ingress, message, { field, hosts: [host] })
    })
  return [...problems.map(unsupported), ...[...changed, ...defaults].map(changeOfMeaning)]
}

/** The legacy controller's Deployment owns the connector and its token, so uninstalling it would take both along. */
async function freeConnector({ kube }: Context, namespace: string): Promise<Migration['patches']> {
  const objects = [
    { kind: DEPLOYMENT, live: await kube.get(DEPLOYMENT, namespace, CONNECTOR) },
    { kind: SECRET, live: await kube.get(SECRET, namespace, TOKEN_SECRET) },
  ]
  return objects.flatMap(({ kind, live }) => {
    if (!live?.metadata.ownerReferences?.length) return []
    const patch = { metadata: { uid: live.metadata.uid, ownerReferences: null } }
    return [{ at: addressOf(kind, live), patch, why: 'so that uninstalling the old controller does not delete it' }]
  })
}

async function connectorsElsewhere({ kube }: Context, namespace: string): Promise<Finding[]> {
  const connectors = await kube.list<Deployment>(DEPLOYMENT, { labels: { app: CONNECTOR } })
  return connectors
    .filter(({ metadata }) => metadata.namespace !== namespace)
    .map((connector) => {
      const message = `This connector is not taken over: set cloudflare.connector.namespace to ${connector.metadata.namespace ?? ''}`
      return unsupported(tunnelProblem('ConnectorElsewhere', connector, message))
    })
}

/** A host that is tagged in several zones has one record, which remembers them all. */
function oneEach(tagged: Tagged<HostOutputs>[]): Tagged<HostOutputs>[] {
  return [...groupBy(tagged, ({ name }) => name).values()].flatMap(([first, ...others]) => {
    if (!first || others.length === 0) return first ?? []
    const formerZoneIds = others.flatMap(({ outputs }) => outputs.zoneId ?? [])
    return { ...first, outputs: { ...first.outputs, formerZoneIds } }
  })
}

/** A pass looks only into the zones of the hosts that it knows; this looks into all that the token may read. */
async function searchZones(dns: CloudflareDns, context: Context, hosts: string[], tunnel: HostSpec | undefined) {
  const zones = await dns.zones(context)
  if (!tunnel) return []
  const needed = new Set(hosts.map((host) => zoneFor(zones, host)))
  return inParallel(zones, async (zone) => {
    const search = taggedHosts(dns, context, zone.id, tunnel)
    const found = await (needed.has(zone) ? search : search.catch(ignoring(ZONE_UNREADABLE, ZONE_GONE)))
    if (found) return { hosts: found, findings: [] }
    const message = `The zone ${zone.name} is skipped: the API token cannot read its DNS records, and no Ingress uses it`
    return { hosts: [], findings: [unsupported(tunnelProblem('ZoneSkipped', undefined, message))] }
  })
}

export async function migration(
  context: Context,
  { settings, namespace, tunnels, dns, served }: Migrating,
): Promise<Migration> {
  const { tunnelName, confineHosts } = settings
  const { ours } = await readIngresses(context.kube, settings)
  const sources = await translate(context.kube, ours, settings)
  const routes = routeSources(await readGateways(context.kube, settings, served), sources, NO_RECORDS, settings)
  const resources = publishHosts([...sources, ...routes], {
    records: NO_RECORDS,
    confineHosts,
    tunnel: { resourceId: '', spec: { tunnelId: UNKNOWN, tunnelName } },
  })
  const owners = new Map(resources.map(({ name, owner }) => [name, owner]))

  const tunnel = await tunnels.named(context, tunnelName)
  if (tunnel && isLocal(tunnel)) throw new Failure('conflict', localTunnel(tunnelName))
  const managed = resources.filter(({ type }) => type === DNS).map(({ name }) => name)
  const zones = await searchZones(dns, context, managed, tunnel && { tunnelId: tunnel.id, tunnelName })
  const tagged = oneEach(zones.flatMap(({ hosts }) => hosts))
  const seeds = tagged.map((host): Seed => {
    const needs = [routeId(host.name)]
    return { ...host, key: KEY, type: DNS, owner: owners.get(host.name), needs, removal: 'delete', origin: 'created' }
  })
  const abandoned = tagged
    .filter(({ name }) => !owners.has(name))
    .map(({ name, hosts }) => {
      const message = `${name} is marked for this tunnel, but no Ingress or route names it; its DNS records will be deleted`
      return changeOfMeaning(tunnelProblem('HostAbandoned', undefined, message, { hosts }))
    })
  return {
    findings: [
      ...sources.flatMap(findingsOn),
      ...abandoned,
      ...zones.flatMap(({ findings }) => findings),
      ...(await connectorsElsewhere(context, namespace)),
    ],
    seeds,
    patches: await freeConnector(context, namespace),
  }
}
