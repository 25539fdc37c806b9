import { asFailure, isRefusal, type KeyedRecord } from '../../contract/index.ts'
import { printable, readOnlyContext, type Runtime, type Target } from '../../engine/index.ts'
import { NoSuchCluster } from '../../kube/api.ts'
import { identityOf } from '../../kube/cluster-info.ts'
import { POLL_INTERVAL_A_KEY, THIS_PROCESS } from '../../state/clusters.ts'
import { all, inParallel } from '../../support/batches.ts'
import { MINUTE, SECOND, timestamp } from '../../support/time.ts'
import { targetsIn } from '../clusters.ts'
import type { OperationContext } from '../context.ts'
import { isOverdue } from '../inspect/troubles.ts'

/** Who is at the cluster's address. It is `unknown` when we could not ask, or the answer named no cluster. */
interface ClusterProbe {
  found: 'itself' | 'refusing' | 'another' | 'nobody' | 'unknown'
  evidence: string
}

/** The errors of an address where nothing listens. Any other may be this machine's fault, or come from a live server. */
const SILENCE = [
  ...['ENOTFOUND', 'EHOSTUNREACH', 'ECONNREFUSED', 'ETIMEDOUT', 'UND_ERR_CONNECT_TIMEOUT'],
  // A load balancer with nothing behind it hangs up.
  ...['ECONNRESET', 'EPIPE', 'UND_ERR_SOCKET'],
]

const saysThereIsNone = (error: unknown): boolean =>
  error instanceof NoSuchCluster || (error instanceof Error && saysThereIsNone(error.cause))

async function probe(
  runtime: Runtime,
  target: Target | undefined,
  identity: string | undefined,
): Promise<ClusterProbe> {
  if (!target) return { found: 'nobody', evidence: 'is not configured here' }
  try {
    const live = await identityOf(target.api)
    if (live === (identity ?? live)) return { found: 'itself', evidence: 'still answers' }
    return { found: 'another', evidence: 'has been replaced by another cluster' }
  } catch (error) {
    const failure = asFailure(error)
    const { status, reason, cause } = failure
    const why = printable(runtime, error)
    if (isRefusal(failure)) return { found: 'refusing', evidence: 'still answers, and refuses our credential' }
    if (status !== undefined) return { found: 'unknown', evidence: `still answers, with ${status} (${why})` }
    const { code = '' } = (cause ?? {}) as { code?: string }
    if ((reason === 'Unreachable' && SILENCE.includes(code)) || saysThereIsNone(error))
      return { found: 'nobody', evidence: `does not answer (${why})` }
    return { found: 'unknown', evidence: `cannot be asked (${why})` }
  }
}

/** Whether the cluster that the records belong to is known to be there, and how we know. */
export async function probeCluster(
  context: OperationContext,
  cluster: string,
): Promise<ClusterProbe & { alive: boolean }> {
  const { runtime, config } = context
  const { clusters } = runtime.state
  const [{ identity }, heartbeats] = await all([clusters.get(cluster), clusters.heartbeats(cluster)])
  const { found, evidence } = await probe(runtime, targetsIn(runtime, cluster)[0], identity)
  const recent = heartbeats.find(({ error, at }) => !error && !isOverdue(context, at))
  if (!recent || found === 'itself') return { found, evidence, alive: found === 'itself' }
  const at = timestamp(recent.at)
  // What is seen from here says nothing of an outbound cluster. Any other may have been destroyed a moment ago.
  return config.clusters[cluster]?.outbound
    ? { found, alive: true, evidence: `was resynced by its own process at ${at}` }
    : { found, alive: false, evidence: `passed a resync as lately as ${at}, though from here it ${evidence}` }
}

/** What the providers show of a cluster that still serves. A provider that cannot be asked has not shown it gone. */
export async function signsOfLife(runtime: Runtime, cluster: string, records: KeyedRecord[]): Promise<string[]> {
  const signs = await inParallel(targetsIn(runtime, cluster), async (target) => {
    const own = records.filter(({ key }) => key.controller === target.name)
    try {
      return (await target.controller.signsOfLife?.(own, readOnlyContext(runtime, target))) ?? []
    } catch (error) {
      return [`its provider cannot say whether it still serves (${printable(runtime, error)})`]
    }
  })
  return signs.flat()
}

/** How long another process gets to notice a request for a resync, and how long its answer counts. */
const TIME_TO_ANSWER = 10 * SECOND
const DOUBT_LIFETIME = 5 * MINUTE

/**
 * Silence may only mean that this machine has no route. If another process has reached the cluster lately, this asks it
 * through the table for a resync. Call it again while it returns `asking`.
 */
export async function reachedByOthers(context: OperationContext, cluster: string): Promise<boolean | 'asking'> {
  const { state, clock } = context.runtime
  const [{ doubtedAt = 0 }, heartbeats] = await all([state.clusters.get(cluster), state.clusters.heartbeats(cluster)])
  const others = heartbeats.filter(({ by, error, at }) => by !== THIS_PROCESS && !error && !isOverdue(context, at))
  if (others.length === 0) return false
  const now = clock.now()
  if (now - doubtedAt > DOUBT_LIFETIME) {
    await state.clusters.update(cluster, { doubtedAt: now, resyncRequestedAt: now })
    return 'asking'
  }
  if (others.some(({ at }) => at >= doubtedAt)) {
    await state.clusters.update(cluster, { doubtedAt: undefined })
    return true
  }
  // A large cluster's table is polled less often, and its resync takes longer.
  const slowest = Math.max(...others.map(({ took = 0, keys = 0 }) => 2 * took + keys * POLL_INTERVAL_A_KEY))
  return now - doubtedAt < TIME_TO_ANSWER + slowest ? 'asking' : false
}
