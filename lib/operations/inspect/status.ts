import { z } from 'zod'
import { keyName } from '../../contract/index.ts'
import { healthShape, hostShape, type Host } from '../../hosts/host.ts'
import { countHosts, readHosts } from '../../hosts/read.ts'
import type { Heartbeat } from '../../state/clusters.ts'
import type { Work } from '../../state/work.ts'
import { all, inParallel } from '../../support/batches.ts'
import { earliest, unique } from '../../support/collections.ts'
import { counted } from '../../support/text.ts'
import { clusterNames, targetsIn } from '../clusters.ts'
import { keyShape, texts, time } from '../shapes.ts'
import { cutsOff, isOverdue, troubleShape, troublesOf, type Observer } from './troubles.ts'
import { tally } from './work.ts'

const MOST_FAILING = 100
const MOST_FAILING_HOSTS = 10

const counts = {
  keys: z.int(),
  pending: z.int().describe('Keys that are marked, due or being worked on'),
  failingKeys: z.int(),
  held: z.int().describe('Objects whose removal waits for approval'),
}

const controllerStatus = z.object({
  controller: z.string(),
  runsHere: z.boolean().describe('False when it is known from the table alone'),
  ...counts,
  observing: z.string().optional().describe('Why it only plans'),
  plannedSteps: z.int().optional().describe('How many steps it would take if it did not only plan'),
  at: time.optional().describe('When the last resync began'),
  succeededAt: time.optional(),
  overdue: z.boolean().optional().describe('Three resyncs in a row have not happened'),
  took: z.number().optional(),
  marked: z.int().optional().describe('Keys in which the last resync found a difference'),
  error: z.string().optional().describe('Why the last resync failed'),
  findings: texts.optional(),
})

export const clusterStatus = z.object({
  name: z.string(),
  identity: z.string().optional().describe('The UID of kube-system at first contact'),
  stopped: z.enum(['paused', 'drained']).optional(),
  lastEventAt: time.optional(),
  lastResyncAt: time.optional(),
  ...counts,
  failing: z
    .array(z.object({ key: keyShape, error: z.string(), dueAt: time.optional() }))
    .describe(`The first ${MOST_FAILING}; /work has them all`),
  hosts: z.record(healthShape, z.int()).describe('How many hosts are in each health'),
  outdatedHosts: z.int().describe('Hosts for which an earlier version serves in place of what is written'),
  unverifiedHosts: z.int().describe('Hosts whose health may be behind the facts'),
  failingHosts: z
    .array(z.object({ host: z.string(), cause: hostShape.shape.cause.unwrap() }))
    .describe(`The first ${MOST_FAILING_HOSTS}; /hosts has them all`),
  troubles: z.array(troubleShape).describe('What is wrong with the cluster itself'),
  attention: texts.describe('What an operator should look at. Empty when all is well'),
  controllers: z.array(controllerStatus),
})

export type ControllerStatus = z.output<typeof controllerStatus>
export type ClusterStatus = z.output<typeof clusterStatus>

function controllersOf(
  observer: Observer,
  cluster: string,
  items: Work[],
  heartbeats: Heartbeat[],
): ControllerStatus[] {
  const { runtime } = observer
  const targets = targetsIn(runtime, cluster)
  const recorded = [...heartbeats, ...items.map(({ key }) => key)].map(({ controller }) => controller)
  return unique([...targets.map(({ name }) => name), ...recorded]).map((controller) => {
    const target = targets.find(({ name }) => name === controller)
    const own = items.filter(({ key }) => key.controller === controller)
    const { at, succeededAt, took, marked, error, findings } =
      heartbeats.find((heartbeat) => heartbeat.controller === controller) ?? {}
    const planning = own.flatMap(({ observing }) => observing ?? [])
    const observing = target?.mode === 'observe' ? 'its mode is "observe"' : planning[0]?.why
    return {
      controller,
      runsHere: target !== undefined,
      ...tally(own, runtime.clock.now()),
      observing,
      plannedSteps: observing ? planning.reduce((sum, { steps }) => sum + steps, 0) : undefined,
      overdue: succeededAt === undefined ? undefined : isOverdue(observer, succeededAt),
      ...{ at, succeededAt, took, marked, error, findings },
    }
  })
}

export function summaryOf(
  hosts: Host[],
): Pick<ClusterStatus, 'hosts' | 'outdatedHosts' | 'unverifiedHosts' | 'failingHosts'> {
  const failing = hosts.flatMap(({ host, health, cause }) => (health === 'failing' && cause ? { host, cause } : []))
  return {
    hosts: countHosts(hosts),
    outdatedHosts: hosts.filter(({ outdated }) => outdated).length,
    unverifiedHosts: hosts.filter(({ unverified }) => unverified).length,
    failingHosts: failing.sort((a, b) => a.host.localeCompare(b.host)).slice(0, MOST_FAILING_HOSTS),
  }
}

function attentionFor({ name, stopped, held, failingKeys, hosts, troubles }: Omit<ClusterStatus, 'attention'>) {
  const total = hosts.failing + hosts.waiting + hosts.ready
  return [
    stopped && `It is ${stopped}: nothing is reconciled until "gatehouse resume ${name}"`,
    ...troubles.map(({ message }) => message),
    hosts.failing > 0 && `${hosts.failing} of ${counted(total, 'host')} failing`,
    !stopped && held > 0 && `The removals for ${counted(held, 'object')} wait for "gatehouse approve ${name}"`,
    !stopped && failingKeys > 0 && !troubles.some(cutsOff) && `${counted(failingKeys, 'key')} failing`,
  ].filter((sentence) => typeof sentence === 'string')
}

/** An outbound cluster is in the configuration before it is in the table. */
async function fleetNames({ config, runtime }: Observer, only?: string): Promise<string[]> {
  const outbound = Object.entries(config.clusters).flatMap(([name, settings]) => (settings.outbound ? name : []))
  if (only !== undefined) return outbound.includes(only) ? [only] : clusterNames(runtime, only)
  return unique([...outbound, ...(await clusterNames(runtime))]).sort()
}

/** Read from the table alone, so it works while clusters and providers are down. */
export async function fleetStatus(observer: Observer, only?: string): Promise<ClusterStatus[]> {
  const { runtime } = observer
  const { state, clock } = runtime
  return inParallel(await fleetNames(observer, only), async (name) => {
    const [cluster, items, heartbeats, hosts, jobs] = await all([
      state.clusters.get(name),
      state.work.list(name),
      state.clusters.heartbeats(name),
      readHosts(runtime, name),
      state.jobs.list(name),
    ])
    const { identity, stopped, lastEventAt } = cluster
    const failing = items.flatMap(({ key, error, dueAt }) => (error ? [{ key: keyName(key), error, dueAt }] : []))
    const status = {
      ...{ name, identity, stopped, lastEventAt },
      lastResyncAt: earliest(heartbeats.map(({ succeededAt }) => succeededAt)),
      ...tally(items, clock.now()),
      failing: failing.slice(0, MOST_FAILING),
      ...summaryOf(hosts),
      troubles: troublesOf(observer, { cluster, heartbeats, jobs }),
      controllers: controllersOf(observer, name, items, heartbeats),
    }
    return { ...status, attention: attentionFor(status) }
  })
}
