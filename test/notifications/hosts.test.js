// From a broken host to a message, through the work queue.
import { ConnectorRunner } from '../../infra/sandbox/simulators/cloudflare/connector.ts'
import { INGRESS, SERVICE } from '../../lib/kube/kinds.ts'
import { HOUR, MINUTE } from '../../lib/support/time.ts'
import { cloudflareWorld } from '../cloudflare/setup.js'
import { adminOf, numbered, site, writesOf } from '../operations/setup.js'
import { endpoints, path, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { CLUSTER } from '../support/world.js'
import { SECRET_PATH, startReceiver } from './receiver.js'

const SHOP = { host: 'shop.example.com' }

async function start(t, options) {
  const [json, slack] = [await startReceiver(t), await startReceiver(t)]
  const config = { notifications: [{ url: json.url }, { url: slack.url, format: 'slack' }] }
  const before = ({ world, cloudflare }) => world.kubelet?.runners.push(new ConnectorRunner(cloudflare, world.kubectl))
  const context = await cloudflareWorld(t, { runners: [], before, config, ...options })
  const { world } = context
  await world.apply(
    service('store'),
    endpoints('store'),
    endpoints('web'),
    site('shop', path('/', 'store')),
    site('blog'),
  )
  /** The messages that a resync and the next minute bring. */
  async function news() {
    await world.resync()
    await world.advance(MINUTE)
    return json.messages.splice(0)
  }
  t.strictSame(await news(), [], 'setting up is no news')
  return { ...context, json, slack, news, admin: adminOf(world) }
}

t.test('each change is told once, across restarts too', async (t) => {
  const { world, admin, json, slack, news } = await start(t)
  await world.delete(SERVICE, 'store')
  t.fits((await admin.get('work')).items, [{ key: 'cloudflare/tunnel' }], 'a job is no key')
  t.fits(await admin.status(), { keys: 1, pending: 0, controllers: [{ controller: 'cloudflare' }] })
  await world.advance(MINUTE)
  const failing = [{ ...SHOP, object: 'Ingress/default/shop', code: String, message: /store/, fix: String }]
  t.fits(json.messages.splice(0), [{ cluster: CLUSTER, summary: 'test: 1 host failing', failing }], 'with no resync')
  t.fits(slack.messages, [{ text: /Failing: shop\.example\.com/ }])
  await world.reconfigure()
  t.strictSame(await news(), [])

  await world.apply(service('store'), endpoints('store'))
  t.fits(await news(), [{ failing: [], recovered: [SHOP], counts: { nowFailing: 0 } }])
  const writes = await writesOf(world, async () => {
    await world.patch(INGRESS, 'shop', { metadata: { labels: { a: 'b' } } })
    await world.advance(MINUTE)
  })
  t.strictSame(
    writes.filter(({ name }) => /job|notifi/.test(name)),
    [],
    'an event that changes nothing wakes no job',
  )

  await world.apply(endpoints('store', false))
  t.fits(await news(), [{ failing: [SHOP] }], 'what only a resync sees')
  await world.delete(INGRESS, 'shop')
  t.fits(await news(), [{ recovered: [], removed: [SHOP] }], 'a deleted host has not recovered')
  t.equal(slack.messages.length, 4)
})

t.test('an outage of many hosts is one message, and so is a hold', async (t) => {
  const { world, section, news } = await start(t)
  await world.apply(...numbered(60, site))
  await world.apply(endpoints('web', false))
  t.fits(await news(), [{ counts: { failing: 61 }, failing: { length: 50 } }])
  await world.apply(endpoints('web'))
  t.fits(await news(), [{ counts: { recovered: 61 } }])

  await world.reconfigure({
    sections: { cloudflare: { ...section, ingressClass: 'another', controllerClass: 'example.com/another' } },
  })
  t.fits(await news(), [{ summary: /removals held for \d+ objects/, holds: [{ key: 'cloudflare/tunnel' }] }])
  t.strictSame(await news(), [])
})

t.test('news waits for the passes that are under way, but only for a minute', async (t) => {
  const { world, json } = await start(t)
  const now = world.clock.now()
  await world.state.work.acquire({ cluster: CLUSTER, controller: 'cloudflare', name: 'slow' }, now, now + HOUR, true)
  await world.delete(SERVICE, 'store')
  await world.advance(MINUTE / 2)
  await world.delete(SERVICE, 'web')
  await world.advance(MINUTE)
  t.fits(json.messages, [{ counts: { failing: 2 } }])
})

t.test('waiting that outlasts its time is told', async (t) => {
  const { world, news } = await start(t, { runners: undefined })
  await world.advance(10 * MINUTE)
  t.fits(await news(), [{ failing: [{ message: /over 10 minutes/ }, SHOP] }])
})

t.test('a broken destination is retried at growing delays, and shows, while the other goes on', async (t) => {
  const { world, admin, json, slack, news } = await start(t)
  slack.status = 404
  await world.delete(SERVICE, 'store')
  t.fits(await news(), [{ failing: [SHOP] }])
  for (let i = 0; i < 4; i++) t.strictSame(await news(), [])
  t.equal(slack.attempts.length, 6)
  const { body: metrics } = await world.admin('GET', '/metrics')
  t.fits(metrics, /gatehouse_notifications_total\{.*destination="notifications.1",result="error"\} 6/)
  const { attention } = await admin.status()
  t.fits(
    attention.filter((line) => /notif/.test(line)),
    [/^notifications\.1 has failed 6 times.*404 Not Found/],
  )
  t.ok(world.logs.some(({ job, error }) => job === 'notifications.1' && /404 Not Found/.test(error)))
  t.notOk(JSON.stringify([world.logs, metrics, attention]).includes(SECRET_PATH))

  await world.delete(INGRESS, 'blog')
  slack.status = 200
  await world.advance(HOUR)
  t.fits(slack.messages, [{ text: /1 host failing/ }])
  t.strictSame([json.messages, await world.state.jobs.list(CLUSTER)], [[], []])
})
