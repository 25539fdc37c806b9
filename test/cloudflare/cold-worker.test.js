// Every pass here is made by a worker that remembers nothing, as on a Lambda that has just started.
import { INGRESS, SERVICE } from '../../lib/kube/kinds.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { crashTest } from '../support/crash.js'
import { ingress, path, rule, service } from '../support/manifests.js'
import { annotated, backend, cloudflareWorld, pair } from './setup.js'
import t from '../support/tap.js'

const site = (name, options) => ingress(name, [rule(`${name}.example.com`)], options)

function coldWorld(t, sites) {
  const manifests = Array.from({ length: sites }, (_, i) => site(`s${i}`))
  return cloudflareWorld(t, { before: ({ world }) => world.kubectl.apply(...manifests), cold: true })
}

t.test('every kind of change is made from the table alone', async (t) => {
  const { world, cloudflare, zone, answer, hosts } = await coldWorld(t, 6)
  const idle = await world.counting(() => world.patch(INGRESS, 's1', { metadata: { labels: { team: 'a' } } }))
  t.strictSame([idle.cloud, idle.writes], [[], []], 'an idle event')

  await world.apply(site('new'))
  t.equal(answer('https://new.example.com/'), backend('web'), 'a new Ingress')
  t.fits(await world.events('new'), [{ reason: 'CloudflareSynced' }])

  await world.apply(service('api'), ingress('s2', [rule('s2.example.com', path('/', 'api'))]))
  t.equal(answer('https://s2.example.com/'), backend('api'), 'an edit')
  await world.delete(SERVICE, 'api')
  t.equal(answer('https://s2.example.com/'), 'http_status:503', 'a lost backend')

  await world.delete(INGRESS, 's3')
  t.strictSame([hosts().length, zone.records.size, await world.get(INGRESS, 's3')], [6, 12, undefined], 'a deletion')

  await world.apply(ingress('next', [rule('s4.example.com')]))
  await world.delete(INGRESS, 's4')
  const owners = (await world.records()).filter(({ name }) => name === 's4.example.com').map(({ owner }) => owner.name)
  t.strictSame(owners, ['next', 'next'], 'a change of owner alone')

  cloudflare.faults.push({ status: 502 })
  await world.apply(site('late'))
  cloudflare.faults = []
  await world.advance(MINUTE)
  t.equal(answer('https://late.example.com/'), backend('web'), 'a retry')

  await world.apply(site('s5', { annotations: annotated({ 'tls-timeout': 'never' }) }))
  t.equal(answer('https://s5.example.com/'), backend('web'), 'an invalid edit keeps what was published')

  const { writes, table } = await world.counting(() => world.resync())
  t.strictSame([writes, table.includes('UpdateItem work')], [[], false], 'a resync finds nothing left to do')
})

t.test('moving a host', async (t) => {
  const end = await crashTest(t, {
    arrange: (scope) => coldWorld(scope, 2),
    act: ({ world }) => world.kubectl.apply(ingress('s0', [rule('moved.example.com')])),
    outcome: ({ rules, dns }) => ({ rules: rules(), dns: dns() }),
  })
  t.strictSame(end.dns, pair('moved.example.com', 's1.example.com'))
})
