// Finds the hosts that a move names, and says what is wrong with a name that cannot be moved.
import type { Holding } from '../../contract/index.ts'
import type { Runtime } from '../../engine/index.ts'
import type { Host } from '../../hosts/host.ts'
import { offersIn, standbysOf } from '../../hosts/holding.ts'
import { readHosts } from '../../hosts/read.ts'
import { inParallel } from '../../support/batches.ts'
import { groupBy } from '../../support/collections.ts'
import { nearest } from '../../support/spelling.ts'
import { abridged } from '../../support/text.ts'
import { clusterNames } from '../clusters.ts'
import { Refusal } from '../context.ts'
import type { MoveQuery } from './query.ts'

const MOST_REASONS = 10

/** One request is refused as a whole, so that nothing changes. */
export const refusal = (kind: Refusal['kind'], reasons: string[]): Refusal =>
  new Refusal(kind, abridged(reasons, MOST_REASONS).join('\n'))

export const everyHost = async (runtime: Runtime): Promise<Host[]> =>
  (await inParallel(await clusterNames(runtime), (cluster) => readHosts(runtime, cluster))).flat()

/** Why a cluster has not offered a host. */
export function whyNotOffered(name: string, cluster: string, hosts: Host[]): string {
  const host = hosts.find((it) => it.host === name && it.cluster === cluster && it.health !== 'leaving')
  if (!host) return `${cluster} does not name the host ${name}. Apply its Ingress or route there first`
  if (host.cause) return `${cluster} has no route for ${name} yet: ${host.cause.message}`
  if (host.chain.some(({ stage }) => stage === 'dns'))
    return `${cluster} has not offered ${name} yet. Run "gatehouse resync ${cluster} --wait"`
  return `Gatehouse does not write the DNS record of ${name} for ${cluster}. A host at ngrok moves by pooling`
}

function whyUnknown(name: string, { to }: MoveQuery, hosts: Host[]): string {
  const known = hosts.find(({ host }) => host === name)
  if (known) return whyNotOffered(name, to ?? known.cluster, hosts)
  const near = nearest(
    name,
    hosts.map(({ host }) => host),
  )
  return `There is no host ${name}${near ? `; did you mean ${near}?` : ''}`
}

/** A name may be held in several provider accounts, which have nothing to do with each other. */
function chosen(holdings: Holding[], { from, to, restoreRecord }: MoveQuery): Holding | undefined {
  const fits = (it: Holding) => (restoreRecord ? !!it.replaced : offersIn(it, to).length > 0)
  return holdings.find(({ holder }) => from && holder === from) ?? holdings.find(fits) ?? holdings[0]
}

export async function selectHoldings(runtime: Runtime, query: MoveQuery): Promise<Holding[]> {
  const { hosts, all, from, to } = query
  for (const cluster of [from, to]) if (cluster !== undefined) await clusterNames(runtime, cluster)
  const stored = await runtime.state.holders.read(all ? undefined : hosts)
  if (all) return stored.filter((it) => it.holder === from && offersIn(it, from).length > 0)

  const byHost = groupBy(stored, ({ host }) => host)
  const unknown = hosts.filter((host) => !byHost.has(host))
  if (unknown.length > 0) {
    const known = await everyHost(runtime)
    const reasons = unknown.map((host, i) => (i < MOST_REASONS ? whyUnknown(host, query, known) : host))
    throw refusal('unknown', reasons)
  }
  const holdings = hosts.flatMap((host) => chosen(byHost.get(host) ?? [], query) ?? [])
  const elsewhere = holdings.filter(({ holder }) => from && holder !== from && holder !== to)
  const heldBy = ({ host, holder }: Holding) => `${host} is held by ${holder ?? 'no cluster'}, not by ${from ?? ''}`
  if (elsewhere.length > 0) throw refusal('conflict', elsewhere.map(heldBy))
  return holdings
}

export const candidatesFor = (holding: Holding, { to }: MoveQuery): string[] =>
  to === undefined ? standbysOf(holding) : offersIn(holding, to).length > 0 ? [to] : []
