// Reads that are well formed, and contradict the records.
import { markDirty, readOnlyContext } from '../../lib/engine/index.ts'
import { INGRESS } from '../../lib/kube/kinds.ts'
import { ingress, path, rule } from '../support/manifests.js'
import { annotated, cloudflareWorld, pair, TUNNEL } from './setup.js'
import t from '../support/tap.js'

const site = (name, options) => ingress(name, [rule(`${name}.example.com`)], options)
const answering = (match, result, times = 1) => ({ match, times, status: 200, body: { success: true, result } })
const CONFIGURATION = /^GET .*configurations/
const KEY = { cluster: 'test', controller: 'cloudflare', name: 'tunnel' }

t.test('no surprising configuration costs a route', async (t) => {
  const { world, cloudflare, rules, hosts } = await cloudflareWorld(t)
  const tunnel = cloudflare.tunnel(TUNNEL)
  const answer = () => structuredClone({ version: tunnel.version, config: tunnel.config })
  await world.apply(site('a'), site('b'), site('kept'))
  const older = answer()
  await world.apply(ingress('b', [rule('b.example.com', path('/new'))]))
  await world.apply(site('kept', { annotations: annotated({ 'tls-timeout': 'invalid' }) }))
  tunnel.config.originRequest = { connectTimeout: 7 }
  tunnel.config.ingress.unshift({ hostname: '0-theirs.example.com', service: 'http://theirs' })

  const notFound = { status: 404, body: { success: false, errors: [{ code: 1055, message: 'Not found' }] } }
  const without = (host) => ({ config: { ingress: rules().filter(({ hostname }) => hostname !== host) } })
  const faults = {
    null: answering(CONFIGURATION, { config: null }),
    'never configured': { match: CONFIGURATION, times: 1, ...notFound },
    'an older version': answering(CONFIGURATION, older),
    'without one host': answering(CONFIGURATION, without('a.example.com')),
    'without a host that is only kept': answering(CONFIGURATION, without('kept.example.com')),
  }
  const expected = answer().config
  for (const [title, fault] of Object.entries(faults)) {
    cloudflare.calls = []
    cloudflare.faults = [{ ...fault }]
    await world.apply(site('new'))
    cloudflare.faults = [{ ...fault }]
    await world.delete(INGRESS, 'new')
    const written = cloudflare.writes.filter(({ method }) => method === 'PUT').map(({ body }) => body.config)
    const added = expected.ingress.toSpliced(-1, 0, { ...expected.ingress[1], hostname: 'new.example.com' })
    t.strictSame(written, [{ ...expected, ingress: added }, expected], title)
  }

  tunnel.config = undefined
  cloudflare.calls = []
  await world.apply(site('new'))
  t.strictSame(hosts(), ['a.example.com', 'b.example.com', 'new.example.com'], 'what is really gone is repaired')
  t.equal(cloudflare.writes.filter(({ method }) => method === 'PUT').length, 1, 'by the first write')
})

t.test('no surprising list causes a write, a warning or a leak', async (t) => {
  const before = ({ cloudflare }) => cloudflare.addZone('int.example.com')
  const { world, cloudflare, zone, dns } = await cloudflareWorld(t, { before })
  await world.apply(site('a'), site('b.int'))
  const faults = {
    'no tunnel': [/cfd_tunnel\?/, []],
    'another tunnel of its name': [/cfd_tunnel\?/, [{ id: 'other', name: TUNNEL }]],
    'no zone': [/zones\?/, []],
    'only the outer zone': [/zones\?/, [{ id: zone.id, name: zone.name }]],
    'no record': [/^GET .*dns_records/, []],
    'no tag': [new RegExp(`^GET .*${zone.id}`), cloudflare.records.slice(0, 1)],
  }
  for (const [title, [match, result]] of Object.entries(faults)) {
    await world.advance(61_000)
    cloudflare.faults = [answering(match, result)]
    // A verifying pass, with no plan before it that would meet the fault first.
    const { writes } = await world.counting(async () => {
      await markDirty(world.runtime, [{ key: KEY, cause: 'a test', verify: true }])
      await world.settle()
    })
    t.strictSame([writes, cloudflare.faults[0].times], [[], 0], title)
  }
  cloudflare.faults = [answering(/^GET .*dns_records/, [])]
  await world.delete(INGRESS, 'a')
  t.strictSame(dns(), pair('b.int.example.com'))
})

t.test('a tunnel that is managed locally is a conflict, and is left alone', async (t) => {
  const ingresses = [{ hostname: 'theirs.example.com', service: 'http://theirs' }, { service: 'http_status:404' }]
  const before = ({ cloudflare }) =>
    Object.assign(cloudflare.addTunnel(TUNNEL), { local: true, config: { ingress: ingresses } })
  const { world, cloudflare } = await cloudflareWorld(t, { before })
  await world.apply(site('shop'))
  await world.resync()
  t.strictSame(cloudflare.writes, [])
  t.fits(await world.records(), [{ failure: { kind: 'conflict' } }])
  t.fits(await world.events('shop'), [{ reason: 'CloudflareSyncFailed', message: /config_src: local/ }])
  const [target] = world.runtime.targets
  await t.rejects(target.controller.migration([], readOnlyContext(world.runtime, target)), /config_src: local/)
})
