// Moving a host from blue to green by pooling, with two API servers and one ngrok account.
import { AgentRunner } from '../../infra/sandbox/simulators/ngrok/agent.ts'
import { NgrokSimulator } from '../../infra/sandbox/simulators/ngrok/index.ts'
import { INGRESS } from '../../lib/kube/kinds.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { adminOf } from '../operations/setup.js'
import { secondCluster, sharedCluster } from '../support/cluster.js'
import { endpoints, path, rule, service } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { startWorld, TestClock } from '../support/world.js'
import { endpointsAt, requestTo } from './requests.js'
import { agent, AGENT, cloud, CLOUD, DOMAIN, rules, site, throughout } from './setup.js'

const HOST = 'shop.ngrok.app'
const URL = `https://${HOST}`
const UPSTREAM = 'http://web.default:80'
const VERBOSE = { 'mapping-strategy': 'endpoints-verbose' }
const POOLED = { ...VERBOSE, 'pooling-enabled': 'true' }

const shop = (annotations) => site('shop', [rule(HOST)], annotations)

/** `own` has more settings for `blue` or `green`. Both clusters have the backend, and neither has the host yet. */
async function start(t, own = {}) {
  const clock = new TestClock()
  const ngrok = await new NgrokSimulator(clock).start()
  t.teardown(() => ngrok.close())
  ngrok.callsPerMinute = Infinity
  const sections = (more) => ({ ngrok: { ...ngrok.settings(), ingress: {}, callsPerMinute: 10_000, ...more } })
  const part = (cluster, more) => ({
    ...{ cluster, sections: sections(more) },
    runners: [new AgentRunner(ngrok, cluster.kubectl)],
  })
  const world = await startWorld(t, {
    ...{ clock, name: 'blue', ...part(await sharedCluster(), own.blue) },
    others: { green: part(await secondCluster(), own.green) },
  })
  const { green } = world.others
  for (const { kubectl } of [world, green]) await kubectl.apply(service('web'), endpoints('web'))
  const admin = adminOf(world)
  const hosts = async () => (await admin.get('hosts')).items
  const pool = () => ngrok.endpoints.items.filter(({ url }) => url === URL).reverse()

  /** ngrok may pick any member, so each has to lead to the backend. */
  function serves() {
    const all = endpointsAt(ngrok)
    const members = all.filter(({ url }) => url === URL)
    return members.length > 0 && members.every((member) => requestTo([member, ...all], URL) === UPSTREAM)
  }

  return {
    ...{ world, blue: world, green, ngrok, admin, hosts, serves },
    members: () => pool().map(({ id }) => id),
    reservations: () => ngrok.domains.items.map(({ id }) => id),
    health: async () => (await hosts()).map(({ cluster, health }) => `${cluster} ${health}`).sort(),
    configureBlue: (more) => world.reconfigure({ sections: sections(more) }),
    async outlastGrace() {
      await world.advance(world.runtime.policy.softDeleteGrace + MINUTE)
      await world.resync()
    },
    /** Looks at the host after every call to ngrok, every pass and every agent's end. Returns the function that judges. */
    observe() {
      const looks = []
      const judge = throughout(t, { world, ngrok }, serves)
      world.intercept = (call, send) => (call.system === 'cloud' ? send().finally(() => looks.push(serves())) : send())
      return () => {
        world.intercept = (_call, send) => send()
        judge('the host was served after every pass')
        t.strictSame([...new Set(looks)], [true], 'and at every call to ngrok')
      }
    },
  }
}

async function readiness({ kubectl }) {
  const objects = (await Promise.all([AGENT, CLOUD].map((kind) => kubectl.list(kind)))).flat()
  return objects.map(({ kind, status }) => `${kind} ${status.conditions.find(({ type }) => type === 'Ready').status}`)
}

const WAYS = {
  'an AgentEndpoint': { kind: AGENT, manifest: agent('shop'), ready: ['AgentEndpoint True'] },
  'an Ingress on an agent': { kind: INGRESS, manifest: shop(), ready: ['AgentEndpoint True'] },
  'an Ingress on a cloud endpoint': {
    ...{ kind: INGRESS, manifest: shop(POOLED) },
    ready: ['AgentEndpoint True', 'CloudEndpoint True'],
  },
}

/** Blue serves, green joins with the same manifest, and both are verified. */
async function joined(t, { manifest, ready }) {
  const context = await start(t)
  const { blue, green, members, reservations, health } = context
  await blue.apply(manifest)
  const [reservation] = reservations()
  t.fits(await blue.records('ngrok-domain'), [{ origin: 'created', outputs: { id: reservation } }])
  const [blues] = members()
  const judge = context.observe()

  await green.apply(manifest)
  await blue.resync()
  t.fits(members(), [blues, String], 'green has joined')
  t.strictSame([await readiness(blue), await readiness(green)], [ready, ready])
  t.strictSame(await health(), ['blue ready', 'green ready'])
  const greens = members()[1]

  async function greenIsAlone() {
    await context.outlastGrace()
    t.strictSame([members(), reservations()], [[greens], [reservation]], 'green has the host and the same reservation')
    t.strictSame([await readiness(green), await health(), await blue.records()], [ready, ['green ready'], []])
    judge()
  }
  return { ...context, blues, greens, greenIsAlone }
}

for (const [title, way] of Object.entries(WAYS)) {
  t.test(`${title} moves when blue deletes it`, async (t) => {
    const { blue, green, ngrok, health, reservations, outlastGrace, greenIsAlone } = await joined(t, way)
    await blue.delete(way.kind, 'shop')
    t.strictSame(await health(), ['blue failing', 'green ready'], "blue's Domain has no endpoint now")
    await blue.delete(DOMAIN, 'shop-ngrok-app')
    await greenIsAlone()

    await green.delete(way.kind, 'shop')
    await green.delete(DOMAIN, 'shop-ngrok-app')
    await outlastGrace()
    t.strictSame([ngrok.endpoints.items, reservations()], [[], []], 'the last to leave releases what blue reserved')
  })

  t.test(`${title} moves when blue is decommissioned`, async (t) => {
    const { blue, admin, members, blues, greens, greenIsAlone } = await joined(t, way)
    await admin.agree('drain', { cluster: 'blue' })
    t.strictSame(members(), [blues, greens], 'a drain leaves blue in the pool')
    t.fits(await admin.agree('decommission', { cluster: 'blue' }), { finished: true, errors: [] })
    const isCloud = way.ready.includes('CloudEndpoint True')
    t.strictSame(members(), isCloud ? [greens] : [blues, greens], 'an agent stays for as long as its pod runs')
    await blue.kubelet.close()
    blue.kubelet = undefined
    await greenIsAlone()
  })
}

t.test("blue's internal agent stays until ngrok has deleted the cloud endpoint that forwards to it", async (t) => {
  const { blue, ngrok, members, blues, greens, greenIsAlone } = await joined(t, WAYS['an Ingress on a cloud endpoint'])
  ngrok.faults.push({ match: /^DELETE \/endpoints/ })
  await blue.delete(INGRESS, 'shop')
  t.strictSame(members(), [blues, greens])
  ngrok.faults = []
  await blue.advance(MINUTE)
  t.notOk(await blue.get(INGRESS, 'shop'))
  await blue.delete(DOMAIN, 'shop-ngrok-app')
  await greenIsAlone()
})

t.test('a drain that deletes takes blue out of the pool, and leaves the reservation', async (t) => {
  const { blue, ngrok, admin, greenIsAlone } = await joined(t, WAYS['an Ingress on a cloud endpoint'])
  const drain = () => admin.agree('drain', { cluster: 'blue', delete: true })
  // As the command does, until nothing waits.
  for (let rounds = 0; rounds < 5 && !(await drain()).finished; rounds++) await blue.advance(3000)
  await blue.settle()
  t.equal(ngrok.endpoints.items.length, 2, "only green's two endpoints are left")
  await admin.agree('decommission', { cluster: 'blue' })
  await greenIsAlone()
})

for (const [front, annotations] of Object.entries({ agent: {}, 'cloud endpoint': POOLED }))
  t.test(`green's ${front} waits for the agents that it forwards to, for up to two minutes`, async (t) => {
    const { blue, green, members } = await start(t)
    const manifest = site('shop', [rule(HOST, path('/'), path('/api', 'api'))], annotations)
    await blue.apply(service('api'), manifest)
    const { kubelet } = green
    green.kubelet = undefined
    await green.apply(service('api'), manifest)
    const fronts = async () =>
      (await Promise.all([AGENT, CLOUD].map((kind) => green.kubectl.list(kind))))
        .flat()
        .filter(({ spec }) => spec.url === URL).length
    await blue.advance(MINUTE)
    t.strictSame([members().length, await fronts()], [1, 0])
    await blue.advance(MINUTE + 5000)
    t.equal(await fronts(), 1)
    green.kubelet = kubelet
    await blue.advance(MINUTE)
    t.equal(members().length, 2)
  })

t.test('the same Ingress has another internal URL in each cluster, and forwards only to its own', async (t) => {
  const { blue, green, ngrok } = await start(t)
  const urls = []
  for (const cluster of [blue, green]) {
    await cluster.apply(shop(POOLED))
    const [{ spec }] = await cluster.kubectl.list(AGENT)
    const { status } = await cluster.get(CLOUD, HOST)
    const { traffic_policy: policy } = ngrok.endpoints.items.find(({ id }) => id === status.id)
    t.strictSame(policy.match(/https:[^"]+\.internal/g), [spec.url])
    urls.push(spec.url)
  }
  t.not(urls[0], urls[1])
})

t.test('an internal URL that you wrote is pooled too, so green gets requests before it has the host', async (t) => {
  const { blue, green, ngrok, members, observe } = await start(t)
  const url = 'https://web.internal'
  const inner = agent('web', { url })
  const front = cloud('shop', { poolingEnabled: true, trafficPolicy: { inline: rules('forward-internal', { url }) } })
  await blue.apply(inner, front)
  const judge = observe()
  await green.apply(inner)
  t.strictSame([members().length, ngrok.endpoints.items.filter((it) => it.url === url).length], [1, 2])
  await green.apply(front)
  await blue.delete(CLOUD, 'shop')
  await blue.delete(AGENT, 'web')
  t.strictSame(members(), [(await green.get(CLOUD, 'shop')).status.id])
  judge()
})

const UNPOOLED = { agent: { pooling: false } }
const REFUSALS = {
  "blue's agent": { own: { blue: UNPOOLED }, manifests: [agent('shop'), agent('shop')], code: 'ERR_NGROK_334' },
  "green's agent": { own: { green: UNPOOLED }, manifests: [agent('shop'), agent('shop')], code: 'ERR_NGROK_334' },
  "blue's Ingress": { manifests: [shop(VERBOSE), shop(POOLED)], code: 'ERR_NGROK_18016' },
  "green's Ingress": { manifests: [shop(POOLED), shop(VERBOSE)], code: 'ERR_NGROK_18017' },
  'both Ingresses': { manifests: [shop(VERBOSE), shop(VERBOSE)], code: 'ERR_NGROK_18009' },
}

for (const [title, { own, manifests, code }] of Object.entries(REFUSALS))
  t.test(`with pooling off for ${title}, green is refused and blue keeps serving`, async (t) => {
    const { blue, green, hosts, members, observe } = await start(t, own)
    await blue.apply(manifests[0])
    const before = members()
    const judge = observe()
    await green.apply(manifests[1])
    await blue.advance(MINUTE)
    await blue.resync()
    t.fits(await hosts(), [
      { cluster: 'green', health: own ? 'failing' : 'waiting', cause: { code, fix: /pooling/ } },
      { cluster: 'blue', health: 'ready' },
    ])
    t.fits((await green.events('shop')).map(({ message }) => message).join(), containing(code))
    await green.delete(manifests[1].kind === AGENT.kind ? AGENT : INGRESS, 'shop')
    t.strictSame(members(), before, "giving up does not touch blue's endpoint")
    judge()
  })

t.test('pooling is switched on in place for a cloud endpoint, and green then joins by itself', async (t) => {
  const { blue, green, members, health, observe } = await start(t)
  await blue.apply(shop(VERBOSE))
  const [blues] = members()
  const judge = observe()
  await green.apply(shop(POOLED))
  await blue.apply(shop(POOLED))
  await blue.advance(MINUTE)
  t.fits(
    [members(), await health()],
    [
      [blues, String],
      ['blue ready', 'green ready'],
    ],
  )
  judge()
})

t.test('an agent that does not pool has to stop before one that does can start', async (t) => {
  const { blue, green, members, configureBlue } = await start(t, { blue: UNPOOLED })
  await blue.apply(agent('shop'))
  const before = members()
  await configureBlue({})
  await blue.resync()
  await blue.advance(MINUTE)
  t.strictSame([members(), await readiness(blue)], [before, ['AgentEndpoint False']], 'a rolling update is stuck')

  await configureBlue({ agent: { strategy: 'Recreate' } })
  await blue.resync()
  await green.apply(agent('shop'))
  await blue.advance(MINUTE)
  t.strictSame([members().length, members().includes(before[0])], [2, false])
})
