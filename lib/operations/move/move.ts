import type { z } from 'zod'
import type { Holding } from '../../contract/index.ts'
import type { Runtime } from '../../engine/index.ts'
import { destinations, makeMoves, type Move } from '../../fleet/moves.ts'
import { isOnItsWay } from '../../hosts/holding.ts'
import type { Host } from '../../hosts/host.ts'
import { readHosts } from '../../hosts/read.ts'
import { unique } from '../../support/collections.ts'
import { counted } from '../../support/text.ts'
import { Refusal, type OperationContext } from '../context.ts'
import type { PlannedChange, Proposal } from '../proposal.ts'
import { parseMove, type moveQuery, type MoveQuery } from './query.ts'
import { proposeRestore } from './restore.ts'
import { candidatesFor, everyHost, refusal, selectHoldings, whyNotOffered } from './select.ts'

/** Force cannot make up for a target that has no route, or that no pass will run for. */
async function requireTakers(runtime: Runtime, holdings: Holding[], query: MoveQuery): Promise<void> {
  const { to } = query
  const stopped = to && (await runtime.state.clusters.get(to)).stopped
  if (stopped) throw new Refusal('conflict', `${to} is ${stopped}, so it would take nothing. Resume it first`)
  const unwanted = holdings.filter((holding) => candidatesFor(holding, query).length === 0)
  if (unwanted.length === 0) return
  const [hosts, others] = [await everyHost(runtime), await runtime.state.holders.read(unwanted.map(({ host }) => host))]
  function why({ host, account }: Holding): string {
    if (!to) return `${host} has no standby. Apply its Ingress or route in another cluster first`
    const other = others.find((it) => it.host === host && candidatesFor(it, query).length > 0)
    return other ? `${to} publishes ${host} in ${other.account}, and not in ${account}` : whyNotOffered(host, to, hosts)
  }
  throw refusal('conflict', unwanted.map(why))
}

/** Why the target cannot write a host's record, where that is not a matter of who holds it. */
const blockOn = (hosts: Host[], name: string): string | undefined =>
  hosts.find(({ host }) => host === name)?.chain.find(({ stage, health }) => stage === 'dns' && health !== 'ready')
    ?.problem

function changeOf(
  { holding, to, obstacles }: Move & { obstacles: string[] },
  block: string | undefined,
  query: MoveQuery,
) {
  const { host, holder, failedFrom } = holding
  const line = {
    cluster: holder ?? to,
    action: 'move',
    type: 'host',
    name: host,
    hosts: [host],
  } satisfies Partial<PlannedChange>
  if (holder === to && isOnItsWay(holding)) return { ...line, why: `it is on its way to ${to} already` }
  if (holder === to && !block)
    return failedFrom && { ...line, why: `it stays in ${to}, and may fail over to ${failedFrom.join(', ')} again` }
  if ((!holder || holder === to) && !query.replaceRecord)
    return {
      ...line,
      why: `to ${to}`,
      error: `${block ?? 'No cluster holds it'}. To take the record's place, add --replace-record`,
    }
  const why = block && query.replaceRecord ? `to ${to}, in place of what is there: ${block}` : `to ${to}`
  if (obstacles.length === 0) return { ...line, why }
  const doubts = `${to} is not ready: ${obstacles.join('. ')}`
  return query.force ? { ...line, why: `${why}, although ${doubts}` } : { ...line, why, error: doubts }
}

/** What still runs in a cluster that is to be emptied. */
async function leftBehind(runtime: Runtime, { all, from }: MoveQuery): Promise<string[]> {
  if (!all || !from) return []
  const hosts = (await readHosts(runtime, from)).filter(({ health }) => health !== 'leaving').map(({ host }) => host)
  const held = new Set((await runtime.state.holders.read(hosts)).flatMap(({ host, holder }) => (holder ? host : [])))
  const others = hosts.filter((host) => !held.has(host)).sort()
  const some = others.slice(0, 10).join(', ') + (others.length > 10 ? ', ...' : '')
  return others.length > 0
    ? [`No DNS record of ours leads to ${counted(others.length, 'host')} of ${from}, which will not move: ${some}`]
    : []
}

/** It asks nothing of the cluster that holds the hosts now, so that one may be down. */
export async function proposeMove({ runtime }: OperationContext, given: z.output<typeof moveQuery>): Promise<Proposal> {
  const query = parseMove(given)
  const holdings = await selectHoldings(runtime, query)
  if (query.restoreRecord) return proposeRestore(runtime, holdings, query)
  await requireTakers(runtime, holdings, query)
  const wishes = holdings.map((holding) => ({ holding, candidates: candidatesFor(holding, query) }))
  const there = query.to ? await readHosts(runtime, query.to) : []
  const judged = (await destinations(runtime, wishes)).map((move) => {
    const change: PlannedChange | undefined = changeOf(move, blockOn(there, move.holding.host), query)
    return { ...move, change }
  })
  const moves = judged.filter(({ change }) => change)
  const changes = moves.flatMap(({ change }) => change ?? [])
  const refused = changes.flatMap(({ name, error }) => (error ? `${name}: ${error}` : []))
  const forcible = moves.some(({ change, obstacles }) => change?.error && obstacles.length > 0)
  return {
    changes,
    warnings: [
      ...judged.flatMap(({ holding, to, change }) => (change ? [] : `${holding.host} is held by ${to} already`)),
      ...(await leftBehind(runtime, query)),
      ...(refused.length > 0
        ? [`No host moves while one cannot${forcible ? '. Mend the cause, or add --force' : ''}`]
        : []),
    ],
    cluster: unique(moves.map(({ to }) => to))[0],
    onlyStarts: true,
    async carryOut() {
      if (refused.length > 0) throw refusal('conflict', ['Nothing was moved', ...refused])
      const made = new Set(
        await makeMoves(runtime, moves, { cause: 'move', mayReplace: query.replaceRecord || undefined }),
      )
      const lost = moves.filter((move) => !made.has(move))
      return [{ done: made.size, errors: lost.map(({ holding }) => `${holding.host} has changed hands meanwhile`) }]
    },
  }
}
