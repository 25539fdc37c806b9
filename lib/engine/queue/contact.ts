import { asFailure, Failure, isRefusal } from '../../contract/index.ts'
import type { KubeApi } from '../../kube/api.ts'
import { identityOf } from '../../kube/cluster-info.ts'
import type { ClusterState } from '../../state/clusters.ts'
import type { Work } from '../../state/work.ts'
import { MINUTE } from '../../support/time.ts'
import { askCluster, modeFor, type RunMode } from '../reconcile/run-mode.ts'
import { printable, type Runtime, type Target } from '../runtime.ts'
import { markDirty } from './mark.ts'

/** The clusters that answered when this process last asked. They are asked again while the table is being read. */
const answering = new WeakSet<KubeApi>()

export const isAnswering = ({ api }: Target): boolean => answering.has(api)

/** A refusal is an answer, and a quick one. */
const isSilence = ({ status = 500 }: Failure): boolean => status >= 500

/** Returns the reply, or tells every worker that there was none. */
async function noting<T>(runtime: Runtime, { api, cluster }: Target, ask: () => Promise<T | Failure>) {
  const { state, clock } = runtime
  const askedAt = clock.now()
  const reply = await ask().catch(asFailure)
  if (!(reply instanceof Failure) || !isSilence(reply)) return reply
  answering.delete(api)
  // Resting for twice the wait leaves a worker free most of the time, however long the cluster stays silent.
  const probeAt = clock.now() + 2 * (clock.now() - askedAt)
  await state.clusters.update(cluster, { unreachable: printable(runtime, reply), probeAt })
  throw reply
}

/** Of all workers, one at a time sends an unreachable cluster one request. The others fail at once. */
async function probe(runtime: Runtime, target: Target, { name, unreachable = '', probeAt = 0 }: ClusterState) {
  const { state, clock, policy } = runtime
  const now = clock.now()
  if (probeAt > now || !(await state.clusters.takeProbe(name, now, now + 2 * policy.timeouts.call)))
    throw new Failure('retry', unreachable, { reason: 'Unreachable' })
  await noting(runtime, target, () => identityOf(target.api))
}

const RECOVERED = 'the cluster answers again'

/** A cluster that comes and goes would otherwise have its keys wake each other for ever, with no back-off. */
const wasWokenInVain = ({ history: [last] = [] }: Work, now: number): boolean =>
  last?.cause === RECOVERED && now - last.at < MINUTE

/** Lets every worker ask the cluster again, and wakes the keys that are backing off. */
async function recover(runtime: Runtime, cluster: string): Promise<void> {
  const { state, clock } = runtime
  await state.clusters.update(cluster, { unreachable: undefined, probeAt: undefined })
  const items = await state.work.list(cluster)
  const backingOff = items.filter((item) => item.failures && !wasWokenInVain(item, clock.now()))
  await markDirty(
    runtime,
    backingOff.map(({ key }) => ({ key, cause: RECOVERED })),
  )
}

/** Keeps for status why a cluster that answers cannot be worked on. It writes only when that changes. */
async function noteAnswer(
  { state }: Runtime,
  known: ClusterState,
  answer: Pick<ClusterState, 'refused' | 'answeredAs'>,
) {
  const { refused, answeredAs } = answer
  // Controllers may be refused in different words, which would otherwise replace each other at every pass.
  if (!refused !== !known.refused || answeredAs !== known.answeredAs)
    await state.clusters.update(known.name, { refused, answeredAs })
}

/** Starts a pass or a resync. Rejects when the cluster cannot be reached, or is not the one that the records belong to. */
export async function contact(runtime: Runtime, target: Target): Promise<RunMode> {
  const { clusters } = runtime.state
  const early = isAnswering(target) ? askCluster(runtime, target).catch(asFailure) : undefined
  const known = await clusters.get(target.cluster)
  if (known.stopped) return { stopped: known.stopped }
  if (known.unreachable) {
    answering.delete(target.api)
    await probe(runtime, target, known)
  }
  const reply = await noting(runtime, target, () => early ?? askCluster(runtime, target))
  if (known.unreachable) await recover(runtime, target.cluster)
  if (reply instanceof Failure) {
    if (isRefusal(reply)) await noteAnswer(runtime, known, { refused: printable(runtime, reply) })
    throw reply
  }
  answering.add(target.api)
  const [identity, lease] = reply
  const pinned = known.identity ?? (await clusters.pin(target.cluster, identity))
  await noteAnswer(runtime, known, { answeredAs: identity === pinned ? undefined : identity })
  return modeFor(target, { pinned, identity, lease })
}
