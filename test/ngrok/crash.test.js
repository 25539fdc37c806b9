import { SECRET } from '../../lib/kube/kinds.ts'
import { HOUR } from '../../lib/support/time.ts'
import { crashTest } from '../support/crash.js'
import { agent, AGENT, cloud, CLOUD, domain, DOMAIN, LOGIN, ngrokWorld, OURS } from './setup.js'
import t from '../support/tap.js'

const HOST = 'shop.ngrok.app'
// An internal URL needs no Domain, which keeps each scenario to one key.
const INTERNAL = 'https://shop.internal'

async function outcome({ world, ngrok, reserved, online, deployments }) {
  const objects = (await Promise.all([DOMAIN, CLOUD, AGENT].map((kind) => world.kubectl.list(kind)))).flat()
  const readiness = ({ kind, status }) => `${kind} ${status?.conditions.find(({ type }) => type === 'Ready').status}`
  const agents = [(await deployments()).length, (await world.kubectl.list(SECRET, OURS)).length]
  const edited = [...ngrok.domains.items, ...ngrok.endpoints.items].filter(
    (item) => item.description === 'edited',
  ).length
  return { reserved: reserved(), online: online(), objects: objects.map(readiness), agents, edited }
}

function scenario(name, { given = [], after, act, agents = false, sampled, expected }) {
  t.test(name, async (t) => {
    const arrange = async (scope) => {
      const context = await ngrokWorld(scope, { agents })
      await context.world.apply(...given)
      await after?.(context.world)
      return context
    }
    const end = await crashTest(t, { arrange, act: ({ world }) => act(world), outcome, sampled, recovery: 10_000 })
    t.strictSame(end, { reserved: [], online: [], objects: [], agents: [0, 0], edited: 0, ...expected })
  })
}

const shop = domain('shop', HOST)
const reservedAndReady = { reserved: [HOST], objects: ['Domain True'] }
const deleted = (world) => world.delete(DOMAIN, 'shop')

scenario('reserving a domain', { act: (world) => world.kubectl.apply(shop), expected: reservedAndReady })
scenario('editing it', {
  given: [shop],
  act: (world) => world.kubectl.apply(domain('shop', HOST, { description: 'edited' })),
  expected: { ...reservedAndReady, edited: 1 },
})
scenario('reviving it', {
  given: [shop],
  after: deleted,
  act: (world) => world.kubectl.apply(shop),
  expected: reservedAndReady,
})
scenario('purging it', {
  given: [shop],
  after: deleted,
  act: (world) => {
    world.clock.time += 25 * HOUR
  },
})

const pooled = (url) => cloud('shop', { url, poolingEnabled: true })

scenario('creating a pooled cloud endpoint, which ngrok would let us duplicate', {
  sampled: true,
  act: (world) => world.kubectl.apply(pooled(INTERNAL)),
  expected: { online: [INTERNAL], objects: ['CloudEndpoint True'] },
})
scenario('editing it', {
  given: [pooled(INTERNAL)],
  act: (world) => world.kubectl.apply(cloud('shop', { url: INTERNAL, poolingEnabled: true, description: 'edited' })),
  expected: { online: [INTERNAL], objects: ['CloudEndpoint True'], edited: 1 },
})
scenario('replacing it', {
  given: [pooled('http://shop.internal')],
  act: (world) => world.kubectl.apply(pooled(INTERNAL)),
  expected: { online: [INTERNAL], objects: ['CloudEndpoint True'] },
})
scenario('deleting it', { given: [pooled(INTERNAL)], act: (world) => world.kubectl.delete(CLOUD, 'shop') })

const served = agent('shop', { url: INTERNAL })

scenario('creating an agent endpoint', {
  agents: true,
  act: (world) => world.kubectl.apply(served),
  expected: { online: [INTERNAL], objects: ['AgentEndpoint True'], agents: [1, 1] },
})
scenario('editing it', {
  agents: true,
  given: [served],
  act: (world) => world.kubectl.apply(agent('shop', { url: INTERNAL, trafficPolicy: { inline: LOGIN } })),
  expected: { online: [INTERNAL], objects: ['AgentEndpoint True'], agents: [1, 1] },
})
scenario('deleting it', { agents: true, given: [served], act: (world) => world.kubectl.delete(AGENT, 'shop') })
