import { closeRuntime } from '../../lib/app/runtime.ts'
import { parseConfig } from '../../lib/config/load.ts'
import { MINUTE, SECOND } from '../../lib/support/time.ts'
import { startReceiver } from '../notifications/receiver.js'
import { endpoints, ingress, rule } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { cutOffBlue, SHOP, withStandby } from './setup.js'

const failover = { hosts: [SHOP, '*.eu.example.com'], after: '2m' }
const LISTING = /GET .*cfd_tunnel\?is_deleted/
const LOOK = 30 * SECOND

t.test('hosts that opted in leave a tunnel that stays down, and do not come back by themselves', async (t) => {
  const [json, slack] = [await startReceiver(t), await startReceiver(t)]
  const notifications = [{ url: json.url }, { url: slack.url, format: 'slack' }]
  const context = await withStandby(t, { config: { failover, notifications } })
  const { world, blue, green, admin, cloudflare, leadsTo, gaps, order } = context
  const others = ['a.b.eu.example.com', 'wiki.example.com']
  for (const cluster of [blue, green])
    await cluster.apply(
      ingress(
        'others',
        others.map((host) => rule(host)),
      ),
    )
  await cutOffBlue(t, world).then(async (reconnect) => {
    cloudflare.disconnect('blue')
    await world.advance(2 * MINUTE - SECOND)
    t.equal(leadsTo(), 'blue', 'not before the time is up')
    await world.advance(LOOK + 2 * SECOND)
    t.strictSame([SHOP, ...others].map(leadsTo), ['green', 'green', 'blue'], 'and no later than one look after')
    await world.advance(MINUTE)
    cloudflare.connect('blue')
    await reconnect()
  })
  t.fits((await admin.get('history', { host: SHOP })).items.slice(0, 2), [
    { kind: 'change', cluster: 'green' },
    { kind: 'failover', cluster: 'green', summary: 'Failed 2 hosts over to green' },
  ])
  t.fits(
    json.messages.filter(({ failovers }) => failovers.length > 0),
    [
      {
        summary: 'green: 2 hosts failed over to it',
        failovers: [others[0], SHOP].map((host) => ({ host, from: 'blue', to: 'green' })),
      },
    ],
  )
  t.equal(slack.messages.filter(({ text }) => text.includes('Failed over from blue')).length, 1)

  cloudflare.disconnect('green')
  await world.advance(10 * MINUTE)
  t.equal(leadsTo(), 'green', 'not even when the new holder is down')
  await order({ hosts: SHOP, to: 'green' })
  await world.advance(MINUTE)
  t.strictSame([leadsTo(), leadsTo(others[0]), gaps()], ['blue', 'green', []], 'until an operator allows it')
})

t.test('what is not known to be down moves nothing', async (t) => {
  const { world, green, admin, cloudflare, leadsTo } = await withStandby(t, { config: { failover } })
  const [tunnel, listing] = [cloudflare.tunnel('blue'), { match: LISTING }]
  async function flap(breaks, mends) {
    for (let round = 0; round < 4; round++)
      for (const [change, time] of [
        [breaks, 3 * LOOK],
        [mends, LOOK],
      ]) {
        change()
        await world.advance(time)
      }
  }
  const rows = {
    'a degraded tunnel': () => ((tunnel.degraded = true), () => (tunnel.degraded = false)),
    'a tunnel that never ran': () => (delete tunnel.connectors, () => cloudflare.connect('blue')),
    'an unreachable cluster': () => cutOffBlue(t, world),
    'short outages': () =>
      flap(
        () => cloudflare.disconnect('blue'),
        () => cloudflare.connect('blue'),
      ),
    'errors between the looks': async () => {
      cloudflare.disconnect('blue')
      await flap(
        () => cloudflare.faults.pop(),
        () => cloudflare.faults.push(listing),
      )
      return async () => {
        const [{ troubles }] = (await admin.get('status', { cluster: 'blue' })).clusters
        t.fits(
          troubles.filter(({ code }) => code === 'JobFailing'),
          [{ message: containing('nothing fails over') }],
        )
        cloudflare.faults.pop()
        cloudflare.connect('blue')
      }
    },
    'an outage of both': () => {
      for (const name of ['blue', 'green']) cloudflare.disconnect(name)
      return () => ['blue', 'green'].forEach((name) => cloudflare.connect(name))
    },
    'a standby without a backend': async () => {
      await green.apply(endpoints('web', false))
      cloudflare.disconnect('blue')
    },
  }
  for (const [title, breaks] of Object.entries(rows)) {
    const mend = await breaks()
    await world.advance(5 * MINUTE)
    t.equal(leadsTo(), 'blue', title)
    await mend?.()
    await world.advance(LOOK)
  }
  await green.apply(endpoints('web'))
  await world.advance(LOOK + SECOND)
  t.equal(leadsTo(), 'green', 'it moves once the standby is ready')
})

t.test('a look costs one call for the account, however many clusters and resyncs there are', async (t) => {
  const { world } = await withStandby(t, { config: { failover } })
  for (let resyncs = 0; resyncs < 3; resyncs++) await world.resync()
  const { key } = world.queued.find(({ key }) => key.name === 'failover')
  // A queue may repeat an item.
  world.queued.push({ key, at: world.clock.now() })
  await world.advance(LOOK)
  const { cloud, table } = await world.counting(() => world.advance(10 * LOOK))
  t.strictSame(
    [cloud.length, table.length, world.queued.filter(({ key }) => key.name === 'failover').length],
    [10, 80, 1],
  )

  const other = world.spawn()
  t.teardown(() => closeRuntime(other))
  const job = other.jobs.find(({ name }) => name === 'failover')
  await world.advance(world.queued.find(({ key }) => key.name === 'failover').at - world.clock.now())
  t.strictSame((await world.counting(() => job.run('blue'))).cloud, [], 'another process uses the same answer')
})

t.test('the settings are checked', async (t) => {
  const parse = (text) => parseConfig(`clusters: {}\nfailover: ${text}`, 'gatehouse.yaml').failover
  t.strictSame(parse("{hosts: ['*.Shop.example.com.', '*']}"), {
    hosts: ['*.shop.example.com', '*'],
    after: 2 * MINUTE,
  })
  t.throws(() => parse("{hosts: ['shop-*.example.com']}"), /failover.hosts.*expected a host such as/)
  t.throws(() => parse('{hosts: []}'), /failover.hosts/)
  t.throws(() => parse('{hosts: [a.example.com], after: 0s}'), /failover.after: expected at least 1s/)
})
