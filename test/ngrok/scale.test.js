import { inParallel } from '../../lib/support/batches.ts'
import { MINUTE, SECOND } from '../../lib/support/time.ts'
import { agent, AGENT, cloud, CLOUD, ngrokWorld } from './setup.js'
import t, { soakOnly } from '../support/tap.js'

const isReady = ({ status }) => status?.conditions.some((c) => c.type === 'Ready' && c.status === 'True')
const refusals = (ngrok) => ngrok.calls.filter(({ status }) => status >= 400)

t.test('100 new endpoints, each on a domain of its own, converge inside the rate limit', soakOnly, async (t) => {
  const { world, ngrok, runner } = await ngrokWorld(t)
  world.workers = 4
  const manifests = Array.from({ length: 100 }, (_, i) => (i % 2 ? agent : cloud)(`site-${i}`))
  const endpoints = async () => [...(await world.kubectl.list(AGENT)), ...(await world.kubectl.list(CLOUD))]
  await inParallel(manifests, (manifest) => world.kubectl.apply(manifest))
  await world.advance(80 * SECOND)

  t.equal((await endpoints()).filter(isReady).length, 100, 'in the second minute, since they need 150 writes')
  t.strictSame([refusals(ngrok), ngrok.writes.length, runner.starts], [[], 150, 50])
  t.ok(ngrok.calls.length < 200, `with ${ngrok.calls.length} calls`)

  const { cloud: calls, writes } = await world.counting(() => world.resync())
  t.strictSame([calls.sort(), writes], [['GET /endpoints', 'GET /reserved_domains'], []], 'and resync in two calls')
})

t.test('a resync of 500 CloudEndpoints makes at most 50 table requests', soakOnly, async (t) => {
  const { world, ngrok } = await ngrokWorld(t, { agents: false, settings: { callsPerMinute: 100_000 } })
  ngrok.callsPerMinute = Infinity
  world.workers = 8
  await inParallel(
    Array.from({ length: 500 }, (_, i) => cloud(`site-${i}`)),
    (manifest) => world.kubectl.apply(manifest),
  )
  await world.advance(MINUTE)
  await world.resync()
  t.equal((await world.kubectl.list(CLOUD)).filter(isReady).length, 500)
  const { table, writes } = await world.counting(() => world.resync())
  t.ok(table.length <= 50, `${table.length} table requests`)
  t.strictSame(writes, [])
})

t.test('a 429 pauses the account for a minute', async (t) => {
  const { world, ngrok, condition } = await ngrokWorld(t)
  ngrok.recentCalls = Array(120).fill(world.clock.now())
  await world.apply(cloud('a'), cloud('b'), cloud('c'))
  await world.advance(50 * SECOND)
  t.fits(ngrok.calls, { length: 1, 0: { status: 429 } })
  t.fits(await condition(CLOUD, 'c'), { status: 'False', reason: 'DomainCreating' })
  t.strictSame(await world.events('c-ngrok-app'), [], 'waiting is no fault')
  await world.advance(MINUTE)
  t.strictSame([(await world.kubectl.list(CLOUD)).filter(isReady).length, refusals(ngrok).length], [3, 1])
})
