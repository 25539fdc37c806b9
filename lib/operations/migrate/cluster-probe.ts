import { asFailure } from '../../contract/index.ts'
import { printable, type Runtime, type Target } from '../../engine/index.ts'
import { NoSuchCluster } from '../../kube/api.ts'
import { identityOf } from '../../kube/cluster-info.ts'
import { all } from '../../support/batches.ts'
import { timestamp } from '../../support/time.ts'
import { targetsIn } from '../clusters.ts'
import type { OperationContext } from '../context.ts'
import { isOverdue } from '../inspect/status.ts'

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
    const { status, reason, cause } = asFailure(error)
    const why = printable(runtime, error)
    if (status === 401 || status === 403)
      return { found: 'refusing', evidence: 'still answers, and refuses our credential' }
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
