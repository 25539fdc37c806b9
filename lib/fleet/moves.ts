// Choosing where hosts go, and giving them to their new holders. Only the table is written: the holder's pass does the rest.
import type { Holding } from '../contract/index.ts'
import { changeHoldings, type Runtime } from '../engine/index.ts'
import { movedTo } from '../hosts/holding.ts'
import type { ClusterReading } from '../hosts/read.ts'
import { obstaclesTo, readClusters } from '../hosts/standbys.ts'
import { holdingId } from '../state/holders.ts'
import { all, inParallel } from '../support/batches.ts'
import { groupBy } from '../support/collections.ts'
import { examine } from './readiness.ts'

export interface Move {
  /** As it was when the move was decided. */
  holding: Holding
  to: string
}

/** Picks for each host the first of its candidates that is ready, or else the first, with what speaks against it. */
export async function destinations(
  runtime: Runtime,
  wishes: { holding: Holding; candidates: string[] }[],
): Promise<(Move & { obstacles: string[] })[]> {
  const options = wishes.flatMap(({ holding, candidates }) => candidates.map((to) => ({ holding, to })))
  const byCluster = [...groupBy(options, ({ to }) => to)]
  const [holders, examined] = await all([
    readClusters(
      runtime,
      wishes.flatMap(({ holding }) => holding.holder ?? []),
    ),
    inParallel(byCluster, ([cluster, own]) =>
      examine(
        runtime,
        cluster,
        own.map(({ holding }) => holding),
      ),
    ),
  ])
  const judged = options.map(({ holding, to }) => {
    const standby = examined.find(({ cluster }) => cluster === to) as ClusterReading
    return { holding, to, obstacles: obstaclesTo(standby, holding.host, holders.get(holding.holder ?? '')) }
  })
  return [...groupBy(judged, ({ holding }) => holding).values()].flatMap(
    (own) => own.find(({ obstacles }) => obstacles.length === 0) ?? own.slice(0, 1),
  )
}

/** Returns the moves that were made. A host whose holder has changed since its move was decided stays where it is. */
export async function makeMoves<M extends Move>(
  runtime: Runtime,
  moves: M[],
  { cause, mayReplace }: { cause: 'move' | 'failover'; mayReplace?: true },
): Promise<M[]> {
  const byId = new Map(moves.map((move) => [holdingId(move.holding), move]))
  function edit(latest: Holding): Holding {
    const { holding, to } = byId.get(holdingId(latest)) as M
    const { generation, holder = '', failedFrom = [], offers } = latest
    if (generation !== holding.generation || !offers.some(({ key }) => key.cluster === to)) return latest
    const moved = movedTo(latest, to, cause, runtime.clock.now())
    const isPending = to === holder ? latest.mayReplace : undefined
    return {
      ...moved,
      mayReplace: mayReplace ?? isPending,
      failedFrom: cause === 'failover' ? [...failedFrom, holder] : undefined,
    }
  }
  const hosts = moves.map(({ holding }) => holding)
  const changes = await changeHoldings(runtime, hosts, edit, { cause: `a ${cause}` })
  return changes.flatMap(({ before, after }) => (before === after ? [] : (byId.get(holdingId(after)) ?? [])))
}
