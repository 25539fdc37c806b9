import {
  addressOf,
  changeOfMeaning,
  idOf,
  NO_RECORDS,
  unsupported,
  type Context,
  type Finding,
  type Migration,
  type Seed,
} from '../../contract/index.ts'
import { DEPLOYMENT, SECRET } from '../../kube/kinds.ts'
import type { Deployment, Ingress } from '../../kube/objects.ts'
import type { CloudflareDns } from '../../providers/cloudflare/dns.ts'
import { DNS, taggedHosts } from '../../providers/cloudflare/host-driver.ts'
import { ROUTE } from '../../providers/cloudflare/route-driver.ts'
import type { Tunnels } from '../../providers/cloudflare/tunnel-driver.ts'
import { readIngresses } from '../../routes/ingress.ts'
import { KNOWN_SUFFIXES, PREFIX } from './annotations.ts'
import { CONNECTOR, TOKEN_SECRET } from './connector.ts'
import { publishHosts } from './hosts.ts'
import { tunnelProblem } from './problems.ts'
import { KEY } from './routing.ts'
import type { Settings } from './settings.ts'
import { translate, type Source } from './translate.ts'

export interface Migrating {
  settings: Settings
  namespace: string
  tunnels: Tunnels
  dns: CloudflareDns
}

function unknownAnnotations({ metadata }: Ingress): string[] {
  const ours = Object.keys(metadata.annotations ?? {}).filter((name) => name.startsWith(PREFIX))
  return ours.filter((name) => !KNOWN_SUFFIXES.includes(name.slice(PREFIX.length)))
}

function findingsOn({ ingress, claims, problems }: Source): Finding[] {
  const unknown = unknownAnnotations(ingress).map((name) =>
    tunnelProblem('UnknownAnnotation', ingress, `The annotation ${name} is not known`),
  )
  const changed = claims
    .filter(({ match, path }) => match.pattern && match.pattern !== path)
    .map(({ host, path, field, match }) => {
      const message = match.exact
        ? `${host}${path} is Exact, which kept this Ingress from being published; it now will be`
        : `${host}${path} matched anywhere in a path, as a regular expression; it now matches whole segments from the start`
      return tunnelProblem('PathMeaningChanged', ingress, message, { field, hosts: [host] })
    })
  return [...[...unknown, ...problems].map(unsupported), ...changed.map(changeOfMeaning)]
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

export async function migration(
  context: Context,
  { settings, namespace, tunnels, dns }: Migrating,
): Promise<Migration> {
  const { tunnelName, confineHosts } = settings
  const { ours } = await readIngresses(context.kube, settings)
  const sources = await translate(context.kube, ours, settings)
  const resources = publishHosts(sources, { records: NO_RECORDS, confineHosts, tunnel: { resourceId: '' } })
  const owners = new Map(resources.map(({ name, owner }) => [name, owner]))

  // A pass looks only into the zones of the hosts that it knows; this looks into all of them.
  const tunnelId = await tunnels.idOf(context, tunnelName)
  const zoneIds = [...(await dns.zones(context)).values()].map(({ id }) => id)
  const tagged = tunnelId ? await taggedHosts(dns, context, zoneIds, { tunnelId, tunnelName }) : []
  const seeds = tagged.map((host): Seed => {
    const needs = [idOf({ type: ROUTE, name: host.name })]
    return { ...host, key: KEY, type: DNS, owner: owners.get(host.name), needs, removal: 'delete', origin: 'created' }
  })
  const abandoned = tagged
    .filter(({ name }) => !owners.has(name))
    .map(({ name, hosts }) => {
      const message = `${name} is marked for this tunnel, but no Ingress names it; its DNS records will be deleted`
      return changeOfMeaning(tunnelProblem('HostAbandoned', undefined, message, { hosts }))
    })
  return {
    findings: [...sources.flatMap(findingsOn), ...abandoned, ...(await connectorsElsewhere(context, namespace))],
    seeds,
    patches: await freeConnector(context, namespace),
  }
}
