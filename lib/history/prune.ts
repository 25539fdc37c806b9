import type { Clock, Job } from '../contract/index.ts'
import type { HistoryLimits } from '../state/history.ts'
import type { State } from '../state/index.ts'
import { inParallel } from '../support/batches.ts'
import { HOUR, SECOND } from '../support/time.ts'

/** Readers skip what has expired, so it can wait until there is more to delete. */
const SLACK = HOUR

/** Deletes expired entries. It is a job because the resync function may delete nothing. */
export function pruning({ state, clock }: { state: State; clock: Clock }, limits: HistoryLimits): Job {
  /** A decommissioned cluster has no worker left, so the others see to its history. */
  async function overdue(cluster: string) {
    const before = clock.now() - limits.retention - SLACK
    const heads = (await state.history.heads()).filter(({ oldestAt }) => oldestAt < before)
    const others = heads.some((head) => head.cluster !== cluster) ? await state.clusters.list() : []
    const isRunElsewhere = (name: string) => name !== cluster && others.some((other) => other.name === name)
    return heads.filter((head) => !isRunElsewhere(head.cluster))
  }

  return {
    name: 'history',
    delay: SECOND,
    isNeeded: async (cluster) => (await overdue(cluster)).length > 0,
    async run(cluster) {
      const more = await inParallel(await overdue(cluster), (head) => state.history.prune(head, limits, clock.now()))
      return more.includes(true)
    },
  }
}
