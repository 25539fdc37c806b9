import { addressOf, idOf, NO_RECORDS, refTo, type Context, type Migration, type Seed } from '../../contract/index.ts'
import { DEPLOYMENT, SECRET } from '../../kube/kinds.ts'
import type { Deployment, Ingress } from '../../kube/objects.ts'
import type { CloudflareDns } from '../../providers/cloudflare/dns.ts'
import { DNS, markedHosts } from '../../providers/cloudflare/host-driver.ts'
import { ROUTE } from '../../providers/cloudflare/route-driver.ts'
import type { Tunnels } from '../../providers/cloudflare/tunnel-driver.ts'
import { KNOWN_SUFFIXES, PREFIX } from './annotations.ts'
import { CONNECTOR, TOKEN_SECRET } from './connector.ts'
import { publishHosts } from './hosts.ts'
import { readIngresses, translate, type Source } from './ingresses.ts'
import { KEY } from './routing.ts'
import type { Settings } from './settings.ts'

type Findings = Migration['findings']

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

function findingsOn({ ingress, claims, notices }: Source): Findings {
  const object = refTo(ingress)
  const unsupported = [
    ...unknownAnnotations(ingress).map((name) => `The annotation ${name} is not known`),
    ...notices.map(({ message }) => message),
  ]
  const changed = claims
    .filter(({ match, path }) => match.pattern && match.pattern !== path)
    .map(({ host, path, match }) =>
      match.exact
        ? `${host}${path} is Exact, which kept this Ingress from being published; it now will be`
        : `${host}${path} matched anywhere in a path, as a regular expression; it now matches whole segments from the start`,
    )
  return [
    ...unsupported.map((message) => ({ kind: 'unsupported' as const, object, message })),
    ...changed.map((message) => ({ kind: 'meaning' as const, object, message })),
  ]
}

/** The old controller's Deployment owns the connector and its token, so uninstalling it would take both along. */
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

async function connectorsElsewhere({ kube }: Context, namespace: string): Promise<Findings> {
  const connectors = await kube.list<Deployment>(DEPLOYMENT, { labels: { app: CONNECTOR } })
  return connectors
    .filter(({ metadata }) => metadata.namespace !== namespace)
    .map((connector) => ({
      kind: 'unsupported',
      object: refTo(connector),
      message: `This connector is not taken over: set cloudflare.connector.namespace to ${connector.metadata.namespace ?? ''}`,
    }))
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
  const marked = tunnelId ? await markedHosts(dns, context, zoneIds, { tunnelId, tunnelName }) : []
  const seeds = marked.map((host): Seed => {
    const needs = [idOf({ type: ROUTE, name: host.name })]
    return { ...host, key: KEY, type: DNS, owner: owners.get(host.name), needs, removal: 'delete', origin: 'created' }
  })
  const abandoned = marked
    .filter(({ name }) => !owners.has(name))
    .map(({ name }) => ({
      kind: 'meaning' as const,
      message: `${name} is marked for this tunnel, but no Ingress names it; its DNS records will be deleted`,
    }))
  return {
    findings: [...sources.flatMap(findingsOn), ...abandoned, ...(await connectorsElsewhere(context, namespace))],
    seeds,
    patches: await freeConnector(context, namespace),
  }
}
