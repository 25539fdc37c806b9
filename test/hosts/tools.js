import { adminOf } from '../operations/setup.js'

/** Asks every tool about the hosts of a world. */
export function toolsOf(world) {
  const admin = adminOf(world)
  const list = async () => (await admin.get('hosts')).items
  const host = async (name) => (await list()).find((it) => it.host === name)
  const healths = async () => Object.fromEntries((await list()).map((it) => [it.host, it.health]))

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
