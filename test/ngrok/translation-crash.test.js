import { INGRESS, SERVICE } from '../../lib/kube/kinds.ts'
import { HOUR } from '../../lib/support/time.ts'
import { crashTest } from '../support/crash.js'
import { path, rule, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { balanced, LOGIN, policy, site, translatingWorld } from './setup.js'

// An internal host needs no Domain, which keeps the scenarios short.
const HOST = 'shop.internal'
const ADDRESS = 'tcp://5.tcp.ngrok.io:20002'

async function outcome({ world, ngrok, request, objects, deployments }) {
  const sources = [await world.get(INGRESS, 'shop'), await world.get(SERVICE, 'db')].filter(Boolean)
  return {
    answers: [request(HOST), request(ADDRESS)].filter((answer) => answer !== 'offline'),
    addresses: ngrok.addresses.items.length,
    endpoints: [(await objects()).length, (await deployments()).length],
    status: sources.map(({ status }) => status.loadBalancer.ingress?.[0].hostname),
  }
}

function scenario(name, { given = [], after, act, always, sampled, expected }) {
  t.test(name, async (t) => {
    const arrange = async (scope) => {
      const context = await translatingWorld(scope)
      await context.world.apply(...given)
      await after?.(context.world)
      return context
    }
    const end = await crashTest(t, {
      arrange,
      act: ({ world }) => act(world),
      outcome,
      always,
      sampled,
      recovery: 10_000,
      // An internal endpoint's name starts with a hash of its Service's UID.
      generated: /^[0-9a-f]{5}-/,
    })
    t.strictSame(end, { answers: [], addresses: 0, endpoints: [0, 0], status: [], ...expected })
  })
}

const shop = (backend, more) =>
  site('shop', [rule(HOST, path('/', backend))], { 'traffic-policy': 'login', bindings: 'internal', ...more })
const VERBOSE = { 'mapping-strategy': 'endpoints-verbose' }
const BACKENDS = [service('web'), service('api'), policy('login', LOGIN)]

const answering =
  (pattern) =>
  ({ request }) => {
    if (!pattern.test(request(HOST))) throw new Error(`A request ended at ${request(HOST)}`)
  }

scenario('publishing an Ingress', {
  given: BACKENDS,
  act: (world) => world.kubectl.apply(shop('web')),
  always: answering(/^(oauth|offline)/),
  expected: { answers: ['oauth http://web.default:80'], endpoints: [1, 1], status: [HOST] },
})
scenario('replacing its backend', {
  given: [...BACKENDS, shop('web', VERBOSE)],
  act: (world) => world.kubectl.apply(shop('api', VERBOSE)),
  always: answering(/^oauth http/),
  expected: { answers: ['oauth http://api.default:80'], endpoints: [2, 1], status: [HOST] },
})
scenario('deleting it', {
  given: [...BACKENDS, shop('web', VERBOSE)],
  act: (world) => world.kubectl.delete(INGRESS, 'shop'),
})

const db = balanced('db')
const served = { answers: ['tcp://db.default:5432'], addresses: 1, endpoints: [1, 1], status: ['5.tcp.ngrok.io'] }
const deleted = (world) => world.delete(SERVICE, 'db')

scenario('reserving an address for a Service, which ngrok would let us duplicate', {
  sampled: true,
  act: (world) => world.kubectl.apply(db),
  expected: served,
})
scenario('deleting the Service', {
  given: [db],
  act: (world) => world.kubectl.delete(SERVICE, 'db'),
  expected: { addresses: 1 },
})
scenario('reviving its address', {
  given: [db],
  after: deleted,
  act: (world) => world.kubectl.apply(db),
  expected: served,
})
scenario('purging it', {
  given: [db],
  after: deleted,
  act: (world) => {
    world.clock.time += 25 * HOUR
  },
})
