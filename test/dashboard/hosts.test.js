import { adminOverTable, failure, published, READ_ONLY_TOKEN, serving } from './table.js'
import t from '../support/tap.js'

async function start(t) {
  const admin = await adminOverTable(t)
  const headers = { authorization: `Bearer ${READ_ONLY_TOKEN}` }
  const hosts = async (query) => (await admin.app.inject({ url: '/admin/api/hosts', query, headers })).json()
  const names = async (query) => (await hosts(query)).items.map(({ host }) => host)
  return { ...admin, hosts, names }
}

t.test('a host gathers what every controller made for it, and is as well as the worst of that', async (t) => {
  const { fill, hosts } = await start(t)
  const owner = { kind: 'ManagedCertificate', namespace: 'shop', name: 'tls' }
  const notices = [
    { type: 'Warning', reason: 'RuleSkipped', message: 'a path is routed twice' },
    { type: 'Normal', reason: 'Synced', message: 'all is well' },
  ]
  await fill('prod', 'cloudflare', [
    ...published('www.example.com'),
    serving('notice', 'www', { name: 'Ingress/shop/www', hosts: undefined, outputs: { notices } }),
  ])
  await fill('prod', 'certificates', [serving('compute-certificate', 'WWW.example.com', { owner, readyAt: undefined })])

  const { items } = await hosts()
  t.fits(items, [{ cluster: 'prod', host: 'www.example.com', health: 'waiting' }])
  t.equal(items.length, 1)
  t.strictSame(items[0].objects, [
    { name: 'ManagedCertificate/shop/tls', warnings: [] },
    { name: 'Ingress/shop/www', warnings: ['a path is routed twice'] },
  ])
  const stages = Object.fromEntries(items[0].links.map(({ stage, health }) => [stage, health]))
  t.strictSame(stages, { route: 'ready', dns: 'ready', certificate: 'waiting' })
})

t.test('failing hosts come first, with their cause, and leftovers do not count', async (t) => {
  const { fill, hosts, names } = await start(t)
  const leftover = { state: 'soft-deleted', purgeAt: 5 }
  await fill('prod', 'certificates', [
    ...published('a.example.com'),
    serving('certificate', 'a.example.com', leftover),
    serving('certificate', 'b.example.com', leftover),
  ])
  await fill('prod', 'cloudflare', [
    serving('tunnel', 'main', { owner: undefined, hosts: undefined, failure: failure('out of tunnels') }),
    serving('route', 'c.example.com', { state: 'pending', needs: ['tunnel:main'] }),
    ...published('d.example.com', { failure: failure('an A record is in the way') }),
  ])
  const { items, counts } = await hosts()
  t.strictSame(
    items.map(({ host, health }) => `${host[0]} ${health}`),
    ['c failing', 'd failing', 'a ready', 'b leaving'],
  )
  t.strictSame(counts, { failing: 2, waiting: 0, ready: 1, leaving: 1 })
  t.equal(items[0].cause.message, 'out of tunnels')
  t.strictSame(await names({ health: 'leaving' }), ['b.example.com'])
})

t.test('a route is not ready while its connector is not', async (t) => {
  const { fill, hosts } = await start(t)
  const connector = serving('object', 'connector', { owner: undefined, hosts: undefined, readyAt: undefined })
  await fill('prod', 'cloudflare', [...published('a.example.com'), connector])
  await fill('prod', 'ngrok', [serving('endpoint', 'b.example.com')])
  t.fits((await hosts()).items, [
    { host: 'a.example.com', health: 'failing', cause: { stage: 'workload' } },
    { host: 'b.example.com', health: 'ready' },
  ])
})

t.test('a search finds hosts, objects, errors, pasted URLs and covering wildcards', async (t) => {
  const { fill, names } = await start(t)
  await fill('prod', 'cloudflare', [...published('www.example.com'), ...published('*.apps.example.com')])
  await fill('staging', 'cloudflare', published('api.example.org', { failure: failure('Quota (100) reached') }))
  const found = (search) => names({ search })
  t.strictSame(await found('ingress/shop/WWW'), ['www.example.com'])
  t.strictSame(await found(' staging  (100) '), ['api.example.org'])
  t.strictSame(await found('https://www.example.com:443/cart?id=1'), ['www.example.com'])
  t.strictSame(await found('blog.apps.example.com'), ['*.apps.example.com'])
  t.strictSame(await found('w.*com'), [], 'it is text, not a pattern')
  t.strictSame(await names({ cluster: 'staging' }), ['api.example.org'])
  t.strictSame(await names({ host: 'www.example.com' }), ['www.example.com'])
  t.strictSame(await names({ host: 'example.com' }), [], '`host` is the whole name')
})

t.test('pages neither skip nor repeat when hosts arrive in between', async (t) => {
  const { fill, hosts } = await start(t)
  const records = ['b', 'c', 'd'].flatMap((name) => published(`${name}.example.com`))
  for (const cluster of ['x', 'y']) await fill(cluster, 'cloudflare', records)
  const first = await hosts({ limit: 3 })
  await fill('x', 'cloudflare', published('a.example.com'))
  const second = await hosts({ limit: 3, next: first.next })
  const seen = [...first.items, ...second.items].map(({ host, cluster }) => host[0] + cluster)
  t.strictSame(seen, ['bx', 'by', 'cx', 'cy', 'dx', 'dy'])
  t.fits(second, { next: null, matched: 7 })
})

t.test('the table is read again unless the caller accepts an older reading', async (t) => {
  const { fill, names, clock } = await start(t)
  await fill('prod', 'cloudflare', published('a.example.com'))
  await names()
  await fill('prod', 'cloudflare', published('b.example.com'))
  t.equal((await names({ maxAge: 1000 })).length, 1)
  clock.time += 1000
  t.equal((await names({ maxAge: 1000 })).length, 2)
  await fill('prod', 'cloudflare', published('c.example.com'))
  t.equal((await names()).length, 3)
})

t.test('it needs a token, and names a bad parameter', async (t) => {
  const { app, hosts } = await start(t)
  t.equal((await app.inject('/admin/api/hosts')).statusCode, 401)
  t.fits(await hosts({ health: 'fine' }), { error: /health/ })
  t.fits(await hosts({ cluster: 'nowhere' }), { error: /There is no cluster nowhere/ })
})
