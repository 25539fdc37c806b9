import { checkedStatus } from '../../lib/cli/inspect.ts'
import { statusView } from '../../lib/cli/views/status.ts'
import { adminOf } from '../operations/setup.js'
import { CLUSTER } from '../support/world.js'

/** What a scrape says of one metric in a cluster: each series' value, by the label that tells them apart. */
export async function scraped(world, metric, label, cluster = CLUSTER) {
  const lines = (await world.admin('GET', '/metrics')).body.split('\n')
  const own = lines.filter((line) => line.startsWith(`${metric}{cluster="${cluster}"`))
  const series = own.map((line) => [new RegExp(`\\b${label}="(.*?)"`).exec(line)?.[1], Number(line.split(' ').at(-1))])
  return label ? Object.fromEntries(series) : series[0]?.[1]
}

/** Asks every tool about the hosts of a world. */
export function toolsOf(world) {
  const admin = adminOf(world)
  const list = async () => (await admin.get('hosts')).items
  const host = async (name) => (await list()).find((it) => it.host === name)
  const healths = async () => Object.fromEntries((await list()).map((it) => [it.host, it.health]))

  /** Status, doctor and the metrics count the same hosts as failing, and give the same cause. */
  async function expectAgreement(t, failing, ready) {
    const counts = { failing: failing.length, waiting: 0, ready, leaving: 0 }
    const [status, doctor, gauges] = await Promise.all([
      admin.get('status'),
      admin.get('doctor'),
      scraped(world, 'gatehouse_hosts', 'health'),
    ])
    t.strictSame(gauges, counts, 'metrics')
    t.fits(
      status.clusters,
      [{ hosts: counts, failingHosts: failing.map(({ host, cause }) => ({ host, cause })) }],
      'status',
    )
    t.equal(checkedStatus(status), failing.length > 0 ? 2 : 0, `status --check: ${status.clusters[0].attention}`)

    const check = doctor.checks.find(({ check }) => check === 'hosts')
    t.equal(check.result === 'failed', failing.length > 0, 'doctor')
    t.equal(doctor.healthy, failing.length === 0, 'doctor as a whole')
    const lacking = (text, { host, cause: { object = '', message, fix } }) =>
      [host, object, message, fix].filter((part) => !text.includes(part))
    const printed = statusView(status).join('\n')
    for (const host of failing) t.strictSame(lacking(printed, host), [], `status prints ${host.host}`)
    if (failing.length > 0)
      t.strictSame(lacking(`${check.detail} ${check.fix}`, failing[0]), [], 'doctor names the first')
  }

  /** These hosts fail with this cause, in every tool, and all others are ready. */
  async function expectFailing(t, names, cause) {
    const hosts = await list()
    const failing = hosts.filter(({ health }) => health !== 'ready')
    t.fits(
      failing,
      names.toSorted().map((name) => ({ host: name, health: 'failing', cause: { fix: /\w/, ...cause } })),
      'hosts',
    )
    for (const { host, cause: own } of failing) {
      const [first] = (await admin.get('explain', { subject: host })).items
      t.equal(first.healthy, false, `explain ${host}`)
      t.ok(first.diagnosis.some((line) => line.includes(own.message) && line.includes(own.fix)))
    }
    await expectAgreement(t, failing, hosts.length - failing.length)
  }

  async function expectReady(t, names) {
    t.strictSame(await healths(), Object.fromEntries(names.map((name) => [name, 'ready'])), 'all are ready')
    await expectFailing(t, [], {})
  }

  /**
   * Breaks one link after another, and mends it. Each row is `[title, breaks, mends, cause, hosts]`. A resync follows
   * each, since some links are only looked at then. `also(t, isBroken, row)` adds the test's own checks.
   */
  async function breakEach(t, all, rows, also) {
    await t.test('at first', (t) => expectReady(t, all))
    for (const row of rows) {
      const [title, breaks, mends, cause, names = all.slice(0, 1)] = row
      await t.test(title, async (t) => {
        await breaks()
        await world.settle()
        await world.resync()
        await expectFailing(t, names, cause)
        await also?.(t, true, row)
        await mends()
        await world.settle()
        await world.resync()
        await expectReady(t, all)
        await also?.(t, false, row)
      })
    }
  }

  return { admin, list, host, healths, expectFailing, expectReady, breakEach }
}

/** What the Deployment's controller would write when all of its pods are ready, or none. */
export const podsReady = (ready) => ({ status: { availableReplicas: ready ? 1 : 0, readyReplicas: ready ? 1 : 0 } })
