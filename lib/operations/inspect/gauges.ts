import type { Measurement, Metric } from '../../contract/index.ts'
import type { Runtime, Target } from '../../engine/index.ts'
import { HEALTHS, type Host } from '../../hosts/host.ts'
import { readHosts } from '../../hosts/read.ts'
import { all, inParallel } from '../../support/batches.ts'
import { SECOND } from '../../support/time.ts'
import { summaryOf } from './status.ts'
import { troubleShape, troublesOf, type Observer } from './troubles.ts'
import { tally } from './work.ts'

const gauge = (name: string, help: string): Metric => ({ name, help, type: 'gauge' })

const PENDING_KEYS = gauge('gatehouse_pending_keys', 'Keys that are marked, due or being worked on')
export const FAILING_KEYS = gauge('gatehouse_failing_keys', 'Keys whose last pass ended with an error')
export const HELD_OBJECTS = gauge('gatehouse_held_objects', 'Objects whose removal waits for approval')
export const RESYNC_AGE = gauge('gatehouse_resync_age_seconds', 'Time since the last resync that succeeded')

export const HOSTS = gauge('gatehouse_hosts', 'Hosts in each health')
const OUTDATED_HOSTS = gauge('gatehouse_outdated_hosts', 'Hosts that an earlier version serves')
const UNVERIFIED_HOSTS = gauge('gatehouse_unverified_hosts', 'Hosts whose health may be behind the facts')
const CERTIFICATE_EXPIRY = gauge(
  'gatehouse_certificate_expiry_seconds',
  'Time left to the certificates that expire first',
)
export const TROUBLE = gauge('gatehouse_cluster_trouble', '1 while a cluster, or its trigger, has this trouble')

/** A series for every certificate would grow with the hosts. */
const MOST_CERTIFICATES = 5

/** The state of one controller in one cluster, read from the table. */
export async function gaugesOf(
  { state, clock }: Runtime,
  { cluster, name }: Pick<Target, 'cluster' | 'name'>,
): Promise<Measurement[]> {
  const [items, heartbeats] = await all([state.work.list(cluster, name), state.clusters.heartbeats(cluster)])
  const { succeededAt, gauges = [] } = heartbeats.find(({ controller }) => controller === name) ?? {}
  const now = clock.now()
  const labels = { cluster, controller: name }
  const { pending, failingKeys, held } = tally(items, now)
  return [
    { metric: PENDING_KEYS, labels, value: pending },
    { metric: FAILING_KEYS, labels, value: failingKeys },
    { metric: HELD_OBJECTS, labels, value: held },
    ...(succeededAt === undefined ? [] : [{ metric: RESYNC_AGE, labels, value: (now - succeededAt) / SECOND }]),
    ...gauges.map((measurement) => ({ ...measurement, labels: { ...measurement.labels, cluster } })),
  ]
}

/** The names and expiry times of the certificates in use that expire first. */
function firstToExpire(hosts: Host[]): [string, number][] {
  const times = new Map<string, number>()
  for (const { name, health, expiresAt } of hosts.flatMap(({ chain }) => chain))
    if (expiresAt !== undefined && health !== 'leaving')
      times.set(name, Math.min(expiresAt, times.get(name) ?? Infinity))
  return [...times].sort(([a, early], [b, late]) => early - late || a.localeCompare(b)).slice(0, MOST_CERTIFICATES)
}

/** The hosts and the troubles of one cluster, as status shows them. */
export async function clusterGauges(observer: Observer, name: string): Promise<Measurement[]> {
  const { state, clock } = observer.runtime
  const [cluster, heartbeats, hosts, jobs] = await all([
    state.clusters.get(name),
    state.clusters.heartbeats(name),
    readHosts(observer.runtime, name),
    state.jobs.list(name),
  ])
  const summary = summaryOf(hosts)
  const troubles = troublesOf(observer, { cluster, heartbeats, jobs }).map(({ code }) => code)
  const measured = (metric: Metric, value: number, labels = {}) => ({
    metric,
    value,
    labels: { cluster: name, ...labels },
  })
  return [
    ...HEALTHS.map((health) => measured(HOSTS, summary.hosts[health], { health })),
    measured(OUTDATED_HOSTS, summary.outdatedHosts),
    measured(UNVERIFIED_HOSTS, summary.unverifiedHosts),
    ...firstToExpire(hosts).map(([certificate, at]) =>
      measured(CERTIFICATE_EXPIRY, (at - clock.now()) / SECOND, { certificate }),
    ),
    ...troubleShape.shape.code.options.map((code) => measured(TROUBLE, Number(troubles.includes(code)), { code })),
  ]
}

/** Hosts and troubles are given for outbound clusters too, whose own process may be out of a scraper's reach, or dead. */
export async function fleetGauges(observer: Observer): Promise<Measurement[]> {
  const { config, runtime } = observer
  const lists = await all([
    inParallel(runtime.targets, (target) => gaugesOf(runtime, target)),
    inParallel(Object.keys(config.clusters), (name) => clusterGauges(observer, name)),
  ])
  return lists.flat(2)
}
