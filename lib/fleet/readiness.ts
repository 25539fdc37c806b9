// A resync's findings can be minutes old, so what is about to get traffic is looked at again.
import type { Holding } from '../contract/index.ts'
import { printable, readOnlyContext, type Runtime, type Target } from '../engine/index.ts'
import { offersIn } from '../hosts/holding.ts'
import { probeHosts } from '../hosts/probing.ts'
import { readCluster, type ClusterReading } from '../hosts/read.ts'
import type { Evidence } from '../hosts/verdict.ts'
import { all } from '../support/batches.ts'

const controllerOf = ({ key }: Evidence): string => key.split('/', 1).join()

async function examinationBy(runtime: Runtime, target: Target, evidence: Evidence[]) {
  const own = evidence.filter((one) => controllerOf(one) === target.name)
  const found = await probeHosts({
    probes: target.controller.probes ?? [],
    chains: own.map(({ chain }) => chain),
    context: readOnlyContext(runtime, target),
    earlier: own[0]?.examination,
    printable: (text) => printable(runtime, text),
  })
  return { ...found, controller: target.name, indexed: true }
}

/** For a cluster that another process runs, a resync must have looked since the host was offered. */
async function lastResync({ state }: Runtime, reading: ClusterReading, holdings: Holding[]): Promise<ClusterReading> {
  const { cluster, evidence } = reading
  const heartbeats = await state.clusters.heartbeats(cluster)
  const stale = `no resync has looked at it yet. Run "gatehouse resync ${cluster} --wait"`
  const judged = holdings.map((holding) => {
    const since = Math.max(...offersIn(holding, cluster).map((offer) => offer.since))
    const isSeen = (one: Evidence) =>
      heartbeats.some(({ controller, succeededAt = 0 }) => controller === controllerOf(one) && succeededAt >= since)
    return [
      holding.host,
      (evidence.get(holding.host) ?? []).map((one) => (isSeen(one) ? one : { ...one, stale })),
    ] as const
  })
  return { ...reading, evidence: new Map(judged) }
}

/** How these hosts stand in a cluster now. It writes nothing, and does not ask a cluster that is known to be silent. */
export async function examine(runtime: Runtime, cluster: string, holdings: Holding[]): Promise<ClusterReading> {
  const reading = await readCluster(runtime, cluster)
  const targets = runtime.targets.filter((target) => target.cluster === cluster)
  if (reading.blind) return reading
  if (targets.length === 0) return lastResync(runtime, reading, holdings)
  const asked = holdings.map(({ host }) => [host, reading.evidence.get(host) ?? []] as const)
  const evidence = asked.flatMap(([, own]) => own)
  const examinations = await all(targets.map((target) => examinationBy(runtime, target, evidence)))
  const renewed = (one: Evidence): Evidence => {
    const examination = examinations.find(({ controller }) => controller === controllerOf(one))
    return examination ? { ...one, examination, stale: undefined } : one
  }
  return { ...reading, evidence: new Map(asked.map(([host, own]) => [host, own.map(renewed)])) }
}
