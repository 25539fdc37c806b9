// What a fleet costs: one cluster's requests are counted, in a table that is as full as the fleet's would be.
import { INGRESS } from '../../lib/kube/kinds.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { directly } from '../../lib/app/dispatcher.ts'
import { claimed, offered } from '../../lib/hosts/holding.ts'
import { withClient } from '../../lib/state/connect.ts'
import { stateIn } from '../../lib/state/index.ts'
import { Table } from '../../lib/state/table.ts'
import { dollarsFor, IDLE_POLLS, RESYNCS_A_MONTH, total, type Usage } from '../prices.ts'
import type { Rig } from '../rig.ts'
import type { Row } from '../row.ts'
import { CLUSTERS, type Stack } from './stack.ts'

export const HOSTS = 200
const CHANGES_A_MONTH = CLUSTERS.length * 1000 * 30
const ROUNDS = 5

/** Gives every other cluster its hosts' holdings, and a copy of all that the schedule reads of `bench`. */
export const fillTable = ({ store: { location } }: Stack): Promise<void> =>
  withClient(location, (client) => fill(new Table(client, location.table, directly)))

async function fill(table: Table): Promise<void> {
  const { holders } = stateIn(table)
  const others = CLUSTERS.slice(1)
  for (const kind of ['work', 'resync', 'hosts', 'health']) {
    const items = await table.query(`${kind}#bench`)
    await table.batch(others.flatMap((cluster) => items.map((item) => ({ ...item, pk: `${kind}#${cluster}` }))))
  }
  const [{ account } = { account: '' }] = await holders.read()
  const hosts = others.flatMap((cluster) => Array.from({ length: HOSTS }, (_, i) => `s${i}.${cluster}.example.com`))
  await holders.change(
    hosts.map((host) => ({ host, account })),
    (holding) => {
      const cluster = holding.host.split('.')[1] ?? ''
      const [tag, now] = [`tunnel/${cluster}`, Date.now() - Math.floor(Math.random() * 1e10)]
      return claimed(
        offered(holding, { cluster, controller: 'cloudflare', name: 'tunnel' }, { tag }, now),
        cluster,
        tag,
        now,
      )
    },
  )
}

async function deleteNewest(rig: Rig): Promise<void> {
  const name = `s${--rig.count}`
  await rig.plane.kubectl.delete(INGRESS, name)
  await until('the Ingress to go', async () => !(await rig.plane.kubectl.get(INGRESS, name)))
}

async function monthly(rig: Rig, stack: Stack, isCold: boolean): Promise<Usage> {
  async function mean(...works: ((round: number) => Promise<unknown>)[]): Promise<Usage> {
    const usages: Usage[] = []
    // The first round warms the instances up.
    for (let round = 0; round <= ROUNDS; round++) {
      for (const work of works) {
        if (isCold) await stack.retire('webhook', 'worker', 'resync')
        await work(round)
        const usage = await stack.used()
        if (round > 0) usages.push(usage)
      }
    }
    return total(...usages.map((usage): [number, Usage] => [1 / usages.length, usage]))
  }
  const change = await mean(
    () => rig.grow(rig.count + 1),
    (round) => rig.edit(rig.count - 1, 8000 + round),
    () => deleteNewest(rig),
  )
  const [resync, tick] = [await mean(() => stack.resync()), await mean(() => stack.tick())]
  return total(
    [CHANGES_A_MONTH, change],
    [RESYNCS_A_MONTH * CLUSTERS.length, resync],
    [RESYNCS_A_MONTH, tick],
    [1, IDLE_POLLS],
  )
}

export async function fleetCost(rig: Rig, stack: Stack): Promise<Row[]> {
  const cold = await monthly(rig, stack, true)
  // A secret is kept for a minute, and a cluster's own are needed less often than that.
  const warm = { ...(await monthly(rig, stack, false)), secretReads: cold.secretReads }
  const row = (work: string, usage: Partial<Usage>): Row => ({ work, unit: '$ a month', ours: dollarsFor(usage) })
  const millions = (count: number) => `${(count / 1e6).toFixed(1)} million`
  const { invocations, seconds, readUnits, writeUnits, queueRequests, secretReads, logBytes } = warm
  return [
    row(`A fleet of ${CLUSTERS.length} clusters, every invocation warm`, warm),
    row(`Of that, Lambda: ${millions(invocations)} invocations, ${millions(seconds)} seconds`, {
      invocations,
      seconds,
    }),
    row(`The table: ${millions(readUnits)} read units, ${millions(writeUnits)} write units`, { readUnits, writeUnits }),
    row(`The queues: ${millions(queueRequests)} requests`, { queueRequests }),
    row(`KMS: ${millions(secretReads)} secrets read`, { secretReads }),
    row(`Logs: ${(logBytes / 1e9).toFixed(1)} GB`, { logBytes }),
    row('The same fleet, every invocation cold', cold),
  ]
}
