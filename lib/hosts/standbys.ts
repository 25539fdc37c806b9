// Whether a standby could take its host, and what a host's listing says about the other clusters that want it.
import { recordsInWords, type Holding, type Serving } from '../contract/index.ts'
import { inParallel } from '../support/batches.ts'
import { groupBy, unique } from '../support/collections.ts'
import { isOnItsWay, offersIn, standbysOf } from './holding.ts'
import type { Host } from './host.ts'
import { isLeaving } from './indexing.ts'
import { readCluster, type ClusterReading, type HostReader } from './read.ts'
import { verdictOn, type Evidence } from './verdict.ts'

const MOST_PATHS = 5

const evidenceOn = (host: string, reading: ClusterReading | undefined): Evidence[] =>
  reading?.evidence.get(host)?.filter(({ chain }) => !isLeaving(chain)) ?? []

function servingIn(evidence: Evidence[]): Serving {
  const all = evidence.flatMap(({ chain }) => chain.serves ?? [])
  return {
    paths: unique(all.flatMap(({ paths }) => paths)),
    https: all.some(({ https }) => https),
    login: all.find(({ login }) => login)?.login,
  }
}

/** What visitors would lose. */
function losses(holder: string, held: Evidence[], offered: Evidence[]): string[] {
  if (!held.some(({ chain }) => chain.serves)) return [`It is not known what ${holder} serves`]
  const [present, coming] = [servingIn(held), servingIn(offered)]
  const paths = new Set(coming.paths)
  const lacking = present.paths.filter((path) => !paths.has(path)).sort()
  const more = lacking.length > MOST_PATHS ? ` and ${lacking.length - MOST_PATHS} more` : ''
  return [
    lacking.length > 0 && `It lacks paths that ${holder} serves: ${lacking.slice(0, MOST_PATHS).join(', ')}${more}`,
    present.https && !coming.https && 'It has no certificate for the host, and would not answer HTTPS',
    present.login && !coming.login && `It would drop the Access protection that the host has in ${holder}`,
    present.login && coming.login && present.login !== coming.login && `Its Access policies are not those of ${holder}`,
  ].filter((text) => typeof text === 'string' && text !== '') as string[]
}

/** Why the host should not go to the standby, if there is any reason. Its DNS record is what a move is to change. */
export function obstaclesTo(standby: ClusterReading, host: string, holder: ClusterReading | undefined): string[] {
  const evidence = evidenceOn(host, standby)
  if (standby.blind) return [standby.blind]
  if (evidence.length === 0) return ['Its health there is not known']
  const withoutDns = evidence.map(({ chain, ...rest }) => ({
    ...rest,
    chain: { ...chain, links: chain.links.filter(({ stage }) => stage !== 'dns') },
  }))
  const { cause, unverified } = verdictOn(standby.cluster, host, withoutDns, standby.at)
  const doubt = cause?.message ?? (unverified && `It could not be checked: ${unverified}`)
  const lost = holder ? losses(holder.cluster, evidenceOn(host, holder), evidence) : []
  return doubt ? [doubt, ...lost] : lost
}

/** By cluster. */
export async function readClusters(reader: HostReader, names: string[]): Promise<Map<string, ClusterReading>> {
  const readings = await inParallel(unique(names), (name) => readCluster(reader, name))
  return new Map(readings.map((reading) => [reading.cluster, reading]))
}

/** Adds who holds each host. That is read from the holdings, since a cluster that is cut off has not heard of a move. */
export async function withHolders(reader: HostReader, hosts: Host[], known?: Holding[]): Promise<Host[]> {
  const names = new Set(hosts.map(({ host }) => host))
  const holdings = known?.filter(({ host }) => names.has(host)) ?? (await reader.state.holders.read([...names]))
  const byHost = groupBy(holdings, ({ host }) => host)
  const contested = holdings.filter((holding) => holding.holder && standbysOf(holding).length > 0)
  const readings = await readClusters(
    reader,
    contested.flatMap((holding) => [holding.holder ?? '', ...standbysOf(holding)]),
  )
  function standingOf(holding: Holding, cluster: string) {
    const [why] = obstaclesTo(readings.get(cluster) as ClusterReading, holding.host, readings.get(holding.holder ?? ''))
    return { cluster, ready: why === undefined, why }
  }
  const involves = (holding: Holding, cluster: string) =>
    holding.holder === cluster ||
    [...holding.former, ...offersIn(holding, cluster).map(({ key }) => key)].some((key) => key.cluster === cluster)

  return hosts.map((host) => {
    const holding = byHost.get(host.host)?.find((it) => involves(it, host.cluster))
    if (!holding?.holder) return host
    return {
      ...host,
      holder: holding.holder,
      standby: standbysOf(holding).includes(host.cluster),
      standbys: standbysOf(holding).map((cluster) => standingOf(holding, cluster)),
      replaced: holding.replaced && recordsInWords(holding.replaced),
      moving: isOnItsWay(holding) || undefined,
    }
  })
}

/** Who holds the host, and who stands by, in sentences. Nothing for a host that only one cluster wants. */
export function describeHolders({ cluster, holder, standbys = [], moving }: Host): string[] {
  if (!holder || (holder === cluster && standbys.length === 0 && !moving)) return []
  return [
    moving ? `It is on its way to ${holder}` : `It is held by ${holder}`,
    ...standbys.map(({ cluster, why }) => `The standby ${cluster} is ${why ? `not ready: ${why}` : 'ready'}`),
  ]
}
