// An edit of the settings takes nothing down, and an outage is told once.
import { MINUTE } from '../../lib/support/time.ts'
import { approve } from '../faults/approve.js'
import t from '../support/tap.js'
import { agent, AGENT, cloud, CLOUD, DOMAIN, ngrokWorld, OURS } from './setup.js'

t.test('agents that are moved to another namespace run in both until that is approved', async (t) => {
  const { world, configure, deployments, condition, online } = await ngrokWorld(t)
  await world.apply(agent('good'), agent('broken'))
  await world.patch(AGENT, 'broken', { spec: { trafficPolicy: { targetRef: { name: 'missing' } } } })
  const counts = async () => [(await deployments(OURS)).length, (await deployments('agents')).length]
  // The rights to the former namespace stay, as they do after `kubectl apply`.
  await configure({ agent: { namespace: 'agents' } })
  await world.resync()
  await world.advance(MINUTE)
  await world.resync()
  t.strictSame(await counts(), [2, 1])
  t.fits(await condition(AGENT, 'good'), { status: 'True' })
  await world.patch(AGENT, 'broken', { spec: { trafficPolicy: null } })
  t.strictSame(await counts(), [2, 2], 'also one whose spec was mended only later')
  t.strictSame((await world.counting(() => world.resync())).writes, [])

  await approve(world)
  t.strictSame(await counts(), [0, 2])
  t.strictSame(online(), ['https://broken.ngrok.app', 'https://good.ngrok.app'])
  t.fits([await condition(AGENT, 'good'), await condition(AGENT, 'broken')], [{ status: 'True' }, { status: 'True' }])
  t.strictSame((await world.counting(() => world.resync())).writes, [])
})

t.test('switching deleteUnusedDomains on deletes no Domain that was made before', async (t) => {
  const { world, configure } = await ngrokWorld(t, { agents: false })
  await world.apply(cloud('left'), cloud('stays'))
  await world.delete(CLOUD, 'left')
  await configure({ deleteUnusedDomains: true })
  await world.resync()
  await world.delete(CLOUD, 'stays')
  t.equal((await world.kubectl.list(DOMAIN)).length, 2)
})

t.test('an outage is told once, and only to an endpoint with a change waiting', async (t) => {
  const { world, ngrok } = await ngrokWorld(t, { agents: false })
  await world.apply(cloud('edited'), cloud('quiet'))
  ngrok.faults = [{ status: 502 }]
  await world.patch(CLOUD, 'edited', { spec: { description: 'new' } })
  await world.resync()
  ngrok.faults = [{ status: 503 }]
  await world.advance(MINUTE)
  const warnings = async (name) => (await world.events(name)).filter(({ type }) => type === 'Warning')
  t.fits([await warnings('edited'), await warnings('quiet')], [[{ message: /502/ }], []])
})
