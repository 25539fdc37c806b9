import { DISCOVER, type Key, type Kind } from '../contract/index.ts'
import { markDirty, printable, type Runtime, type Target } from '../engine/index.ts'
import { identityOf } from '../kube/cluster-info.ts'
import { all } from '../support/batches.ts'
import { unique } from '../support/collections.ts'
import { Refusal } from './context.ts'

/** Those in the configuration, and those that other processes run from the same table. With `only`, just that one. */
export async function clusterNames({ state, targets }: Runtime, only?: string): Promise<string[]> {
  const recorded = (await state.clusters.list()).map(({ name }) => name)
  const names = unique([...targets.map(({ cluster }) => cluster), ...recorded]).sort()
  if (only === undefined) return names
  if (names.includes(only)) return [only]
  throw new Refusal('unknown', `There is no cluster ${only}. Known: ${names.slice(0, 20).join(', ') || 'none'}`)
}

/** Without a cluster, all of them. */
export const targetsIn = ({ targets }: Runtime, cluster: string | undefined): Target[] =>
  targets.filter((target) => target.cluster === (cluster ?? target.cluster))

export const watchedBy = (targets: Target[]): Kind[] => targets.flatMap(({ module }) => module.routing.watches)

export const watchedKind = (targets: Target[], name: string): Kind | undefined =>
  watchedBy(targets).find(({ kind }) => kind === name)

export const notRunHere = (cluster: string): string =>
  `No controller of ${cluster} runs here. Name it with --config, on a machine that can reach it`

/** The controllers of a cluster, for work that needs its credentials. */
export async function requireTargets(runtime: Runtime, cluster: string): Promise<[Target, ...Target[]]> {
  await clusterNames(runtime, cluster)
  const [first, ...rest] = targetsIn(runtime, cluster)
  if (!first) throw new Refusal('conflict', notRunHere(cluster))
  return [first, ...rest]
}

/** Who answers at the cluster's address, and who did at first contact. */
export async function identities(
  runtime: Runtime,
  { api, cluster }: Target,
): Promise<{ live: string; pinned?: string }> {
  const asking = identityOf(api).catch((error: unknown) => {
    throw new Refusal('conflict', `${cluster} cannot be read: ${printable(runtime, error)}`)
  })
  const [live, { identity: pinned }] = await all([asking, runtime.state.clusters.get(cluster)])
  return { live, pinned }
}

/** Unlike a pass's check, this one holds for a stopped cluster too. Returns the identity. */
export async function requireSameCluster(runtime: Runtime, target: Target): Promise<string> {
  const { live, pinned = live } = await identities(runtime, target)
  if (live === pinned) return live
  const message = `${target.cluster} is not the cluster it was: kube-system has the UID ${live}, not ${pinned}. If it was rebuilt, run "gatehouse rebind"`
  throw new Refusal('conflict', message)
}

/**
 * Those of a cluster's controllers that work can be expected of. If any runs here, the others have lost their
 * sections; if none does, another process runs them all.
 */
export function inCharge<Controller extends { runsHere: boolean }>(controllers: Controller[]): Controller[] {
  const here = controllers.filter(({ runsHere }) => runsHere)
  return here.length > 0 ? here : controllers
}

export function markForVerifying(runtime: Runtime, keys: Key[], cause: string): Promise<void> {
  return markDirty(
    runtime,
    keys.map((key) => ({ key, cause, verify: true })),
  )
}

/** Asks for a full pass of every key. It goes through the table, so it reaches whichever process runs the cluster. */
export async function wakeCluster(runtime: Runtime, cluster: string, cause: string): Promise<void> {
  const [items, heartbeats] = await all([runtime.state.work.list(cluster), runtime.state.clusters.heartbeats(cluster)])
  const controllers = inCharge([
    ...targetsIn(runtime, cluster).map(({ name }) => ({ name, runsHere: true })),
    ...heartbeats.map(({ controller }) => ({ name: controller, runsHere: false })),
  ]).map(({ name }) => name)
  const keys = items
    .map(({ key }) => key)
    .filter((key) => controllers.includes(key.controller) && key.name !== DISCOVER)
  const discoveries = controllers.map((controller) => ({ cluster, controller, name: DISCOVER }))
  await markForVerifying(runtime, [...keys, ...discoveries], cause)
}
