// One tenant's route must not hurt the others of a shared Gateway.
import { GATEWAY, HTTP_ROUTE } from '../../lib/routes/gateway-api/kinds.ts'
import { expectAnswers } from './client.js'
import { filter, gateway, httpRoute, to } from './manifests.js'
import { gatewayWorld, ROLLOUT, summary } from './setup.js'
import t from '../support/tap.js'

const TOO_LARGE = 'False/ConfigurationTooLarge'

/** Rules that take about 3 KB of configuration for each header. */
const bulky = (route, rules, headers) =>
  Array.from({ length: rules }, (_, rule) => {
    const value = `${route}-${rule}`.padEnd(3000, 'x')
    const set = Array.from({ length: headers }, (_, i) => ({ name: `X-${i}`, value }))
    return to('api', `/${route}/${rule}`, [filter('RequestHeaderModifier', { set })])
  })

// Together these take 3 MB.
const matches = Array.from({ length: 64 }, (_, i) => ({ headers: [{ name: 'X', value: `${i}`.padEnd(3000, 'x') }] }))
const hostnames = Array.from({ length: 16 }, (_, i) => `h${i}.example.com`)

/** A rollout's ConfigMap is the smaller holder, and so the easier to fill. */
async function sharedGateway(t, settings = ROLLOUT) {
  const context = await gatewayWorld(t, { settings })
  await context.world.apply(gateway(), httpRoute('all', [to('web')]))
  return { ...context, accepted: async (name) => summary((await context.parents(name))[0]).Accepted }
}

t.test('a route whose only rule has an unsupported filter answers 500, where it may attach', async (t) => {
  const { world, ask, accepted, status } = await sharedGateway(t)
  const guarded = (path) => [to('api', path, [filter('ExternalAuth', {})])]
  await world.apply(
    httpRoute('admin', guarded('/admin')),
    httpRoute('astray', guarded('/astray'), { parentRefs: [{ name: 'edge', sectionName: 'absent' }] }),
  )
  await expectAnswers(t, ask, [
    ['/admin', 500],
    ['/astray', 'web'],
  ])
  t.strictSame([await accepted('admin'), (await status()).listeners[0].attachedRoutes], ['False/UnsupportedValue', 1])
})

t.test('a new route that would outgrow the ConfigMap is refused, and a larger one that serves is not', async (t) => {
  const { world, ask, accepted, status, isSilent } = await sharedGateway(t)
  await world.apply(httpRoute('big', bulky('big', 16, 15)))
  await world.apply(httpRoute('later', bulky('later', 16, 8)), httpRoute('small', [to('api', '/small')]))
  const verdicts = await Promise.all(['big', 'later', 'small'].map(accepted))
  t.strictSame(verdicts, ['True/Accepted', TOO_LARGE, 'True/Accepted'])
  t.equal(summary(await status()).Programmed, 'True/Programmed')
  t.fits(await world.events('edge', 'ConfigurationTooLarge'), [{ message: /no room for .* default\/later$/ }])
  await expectAnswers(t, ask, [
    ['/big/0', 'api'],
    ['/later/0', 500],
    ['/small', 'api'],
  ])
  await isSilent(t)
  await world.apply(gateway('edge', { addresses: [{ value: 'no-address' }] }))
  t.equal(summary(await status()).Programmed, 'False/AddressNotUsable')
  await world.apply(gateway())
  t.strictSame(
    [summary(await status()).Programmed, await accepted('later')],
    ['True/Programmed', TOO_LARGE],
    'a spell in which the configuration could not change does not make it count as serving',
  )
  await world.delete(HTTP_ROUTE, 'big')
  t.strictSame([await accepted('later'), (await ask('/later/0')).answer], ['True/Accepted', 'api'])
})

t.test('a route that was accepted while the configuration could not change does not count as serving', async (t) => {
  const { world, accepted, status } = await sharedGateway(t)
  await world.apply(httpRoute('big', bulky('big', 16, 15)))
  await world.apply(gateway('edge', { addresses: [{ value: 'no-address' }] }))
  await world.apply(httpRoute('later', bulky('later', 16, 8)))
  t.equal(await accepted('later'), 'True/Accepted')
  await world.apply(gateway())
  t.strictSame([summary(await status()).Programmed, await accepted('later')], ['True/Programmed', TOO_LARGE])
})

t.test('an edit that makes a serving route too large fails that route, and the Gateway goes on', async (t) => {
  const { world, ask, status, accepted, isSilent } = await sharedGateway(t)
  await world.apply(httpRoute('a', bulky('a', 16, 15)), httpRoute('b', [to('api', '/b')]))
  await world.apply(httpRoute('b', bulky('b', 16, 8)), httpRoute('c', [to('api', '/c')]))
  t.strictSame([summary(await status()).Programmed, await accepted('b')], ['True/Programmed', TOO_LARGE])
  await expectAnswers(t, ask, [
    ['/a/0', 'api'],
    ['/b/0', 500],
    ['/c', 'api'],
  ])
  await isSilent(t)
  await world.apply(httpRoute('b', [to('api', '/b')]))
  t.strictSame([await accepted('b'), (await ask('/b')).answer], ['True/Accepted', 'api'])
})

t.test('no route may take more than a mebibyte, although a reload has room for more', async (t) => {
  const { world, ask, status, accepted, isSilent } = await sharedGateway(t, {})
  await world.apply(...['a', 'b'].map((name) => httpRoute(name, bulky(name, 16, 15))))
  t.strictSame([await accepted('a'), await accepted('b')], ['True/Accepted', 'True/Accepted'])
  await world.apply(httpRoute('b', [{ ...to('api'), matches }], { hostnames }), httpRoute('c', [to('api', '/c')]))
  t.strictSame([summary(await status()).Programmed, await accepted('b')], ['True/Programmed', TOO_LARGE])
  await expectAnswers(t, ask, [
    ['/a/0', 'api'],
    ['/c', 'api'],
  ])
  await isSilent(t)
})

t.test("a route's arrival and edits wake only its own Gateway, and are told with their author", async (t) => {
  const { world, parents } = await gatewayWorld(t, { nginx: false })
  const on = (name) => ({ parentRefs: [{ name }] })
  await world.apply(...['a', 'b', 'c'].flatMap((name) => [gateway(name), httpRoute(name, [to('web')], on(name))]))
  async function woken(action) {
    const keys = new Set()
    world.afterPass = ({ name }) => void keys.add(name)
    await action()
    return [...keys].filter((name) => name.includes('/')).sort()
  }
  t.strictSame(await woken(() => world.apply(httpRoute('second', [to('web')], on('a')))), ['default/a'])
  t.strictSame(await woken(() => world.apply(httpRoute('second', [to('api')], on('a')))), ['default/a'])
  t.strictSame(await woken(() => world.apply(httpRoute('second', [to('api')], on('b')))), ['default/a', 'default/b'])
  t.fits(await parents('second'), [{ parentRef: { name: 'b' } }])
  t.strictSame(await woken(() => world.delete(HTTP_ROUTE, 'second')), ['default/b'])
  const { items } = (await world.admin('GET', '/admin/api/history')).json()
  t.match(JSON.stringify(items.findLast((entry) => JSON.stringify(entry).includes('default/second'))), /"admin"/)
})

t.test('a route whose matches alone are too large is left out', async (t) => {
  const { world, ask, accepted } = await sharedGateway(t)
  await world.apply(httpRoute('wide', [{ ...to('api'), matches }], { hostnames }), httpRoute('b', [to('api', '/b')]))
  t.strictSame([await accepted('wide'), (await ask('/b')).answer], [TOO_LARGE, 'api'])
})

t.test('among routes of ordinary size, the youngest are refused', async (t) => {
  const { world, accepted } = await sharedGateway(t)
  const names = Array.from({ length: 23 }, (_, i) => `r${10 + i}`)
  await world.apply(...names.map((name, i) => httpRoute(name, bulky(name, 1, i === 0 ? 16 : 15))))
  await world.apply(httpRoute('z', bulky('z', 1, 15)))
  t.strictSame([await accepted('r10'), await accepted('z')], ['True/Accepted', TOO_LARGE])
})

t.test('a huge sectionName is refused, and does not reach the table', async (t) => {
  const { world, ask, accepted, isSilent } = await sharedGateway(t)
  const parentRefs = [{ name: 'edge', sectionName: 'x'.repeat(450_000) }]
  await world.apply(httpRoute('long', [to('api')], { parentRefs }), httpRoute('b', [to('api', '/b')]))
  t.strictSame([await accepted('long'), (await ask('/b')).answer], ['False/NoMatchingParent', 'api'])
  t.ok(JSON.stringify(await world.records()).length < 20_000)
  await isSilent(t)
})

t.test('a malformed status, which the compact CRDs let through, stops nothing', async (t) => {
  const { world, ask, accepted, status } = await sharedGateway(t)
  const theirs = { type: 'example.com/Checked', status: 'True' }
  await world.kubectl.apply(httpRoute('stranger', [], { parentRefs: [] }))
  await world.kubectl.patch(HTTP_ROUTE, 'stranger', { status: { parents: 'none' } }, 'status')
  await world.kubectl.patch(HTTP_ROUTE, 'all', { status: { parents: [null] } }, 'status')
  await world.kubectl.patch(GATEWAY, 'edge', { status: { conditions: [theirs], listeners: {} } }, 'status')
  await world.apply(httpRoute('b', [to('api', '/b')]))
  t.strictSame([await accepted('all'), (await ask('/b')).answer], ['True/Accepted', 'api'])
  t.fits(summary(await status()), { Programmed: 'True/Programmed', [theirs.type]: 'True/undefined' })
})
