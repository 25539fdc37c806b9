// What a resync does for host health: it finds the keys whose stored chains are behind, and runs the probes.
import { fullName } from '../../contract/index.ts'
import { onlyObserved } from '../../hosts/chains.ts'
import { digestsFor, digestsOf } from '../../hosts/indexing.ts'
import { probeHosts } from '../../hosts/probing.ts'
import { isBusy } from '../../state/work.ts'
import { groupBy } from '../../support/collections.ts'
import { same } from '../../support/hash.ts'
import type { KeyPlan } from '../reconcile/plan.ts'
import { controllerContext, openScope, type Scope } from '../reconcile/scope.ts'
import { printable, type Runtime, type Target } from '../runtime.ts'
import { markDirty } from './mark.ts'

/** What the resync saw of the cluster, or why it saw nothing. */
export type Sweep = { scope: Scope; plans: KeyPlan[]; observing?: string } | { unreachable: string }

export async function examineHosts(runtime: Runtime, target: Target, sweep: Sweep): Promise<void> {
  const { cluster, name: controller } = target
  const { shards, examinations } = await runtime.state.hosts.read(cluster)
  const earlier = examinations.find((examination) => examination.controller === controller)
  const stored = groupBy(
    shards.filter(({ key }) => key.controller === controller),
    ({ key }) => fullName(key),
  )
  const plans = 'plans' in sweep ? sweep.plans : []
  const planned = new Map(plans.map((plan) => [fullName(plan.key), plan]))
  const storedFor = (name: string) => stored.get(name) ?? []

  // A pass trusts the digests in its work item. Only one that verifies finds shards that were lost, or left behind.
  const astray = plans.filter(
    ({ key, work }) => work?.hosts && !isBusy(work) && !same(work.hosts, digestsOf(storedFor(fullName(key)))),
  )
  const forgotten = 'plans' in sweep ? [...stored].filter(([name]) => !planned.has(name)) : []
  const observing = 'observing' in sweep ? sweep.observing : undefined
  const behind = plans.filter(({ chains, work, differs }) => {
    if (!chains || (differs && !observing)) return false
    return !same(digestsFor(observing ? onlyObserved(chains, observing) : chains), work?.hosts ?? {})
  })
  await markDirty(runtime, [
    ...behind.map(({ key }) => ({ key, cause: 'resync' })),
    ...[...astray, ...forgotten.flatMap(([, own]) => own.slice(0, 1))].map(({ key }) => {
      return { key, cause: 'resync', verify: true }
    }),
  ])

  // The probes have a deadline of their own, and what the plans have read of the cluster.
  const scope = {
    ...openScope(runtime, target, { sweeping: true }),
    ...('scope' in sweep && { snapshot: sweep.scope.snapshot }),
  }
  const found = await probeHosts({
    probes: target.controller.probes ?? [],
    chains: [...[...stored.values()].flat(), ...plans].flatMap(({ chains = [] }) => chains),
    context: controllerContext(scope),
    earlier,
    unreachable: 'unreachable' in sweep ? sweep.unreachable : undefined,
    printable: (text) => printable(runtime, text),
  })
  const isIndexed = ({ work, records }: KeyPlan) =>
    work?.hosts !== undefined || !records.some(({ hosts }) => hosts?.length)
  const indexed = earlier?.indexed === true || ('plans' in sweep && plans.every(isIndexed))
  await runtime.state.hosts.examined(cluster, { controller, ...found, indexed })
}
