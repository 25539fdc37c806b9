// The admin API as an interface: who may call it, paging, logging and its description. No cluster is needed.
import { idOf } from '../../lib/contract/index.ts'
import { COMMANDS, QUERIES } from '../../lib/http/admin/endpoints.ts'
import { adminServer, record, TOKENS } from './server.js'
import t from '../support/tap.js'

const key = (cluster, name = 'a') => ({ cluster, controller: 'plots', name })

async function everyPage({ call }, url) {
  const pages = []
  for (let next = ''; next !== null; next = pages.at(-1).next)
    pages.push((await call('GET', `${url}&next=${next}`)).json())
  return pages
}

t.test('every route wants a token, and the read-only one may only look', async (t) => {
  const { call, state } = await adminServer(t)
  for (const [method, names] of [
    ['GET', [...Object.keys(QUERIES), 'openapi.json']],
    ['POST', Object.keys(COMMANDS)],
  ]) {
    for (const name of names) {
      for (const token of ['', 'wrong', TOKENS.webhook])
        t.equal((await call(method, name, { cluster: 'prod' }, token)).statusCode, 401)
      if (method === 'POST') t.equal((await call(method, name, { cluster: 'prod' }, TOKENS.reader)).statusCode, 403)
    }
  }
  t.strictSame(await state.clusters.list(), [])
  t.fits((await call('GET', 'status', undefined, TOKENS.reader)).json(), { readOnly: true })
  for (const token of [TOKENS.admin, TOKENS.rotated])
    t.fits((await call('GET', 'status', undefined, token)).json(), { readOnly: false })
})

t.test('with no token configured, only a caller whom the platform vouches for gets in', async (t) => {
  const isTrusted = ({ headers }) => headers.authorization === 'Bearer vouched' && 'role/operator'
  const { call, logs } = await adminServer(t, {
    config: { adminToken: undefined, readOnlyToken: undefined },
    isTrusted,
  })
  t.equal((await call('GET', 'status')).statusCode, 401)
  t.equal((await call('POST', 'pause', { cluster: 'prod' }, 'vouched')).statusCode, 200)
  t.fits(logs.at(-1), { msg: 'admin call', by: 'role/operator' })
})

t.test('each changing call is logged, refused ones too, and never with a token', async (t) => {
  const { call, logs } = await adminServer(t)
  await call('GET', 'status')
  await call('POST', 'pause', { cluster: 'prod' })
  await call('POST', 'resume', { cluster: 'prod' }, TOKENS.reader)
  await call('POST', 'drain', { cluster: 'prod', hash: 'h' }, 'wrong')
  const echoed = await call('POST', 'pause', { cluster: TOKENS.admin })
  t.fits(
    logs.filter(({ msg }) => msg === 'admin call'),
    {
      length: 4,
      0: { call: '/admin/api/pause', input: '{"cluster":"prod"}', by: 'adminToken', from: '127.0.0.1', status: 200 },
      1: { call: '/admin/api/resume', by: 'readOnlyToken', status: 403 },
      2: { call: '/admin/api/drain', by: 'nobody', status: 401 },
      3: { status: 404 },
    },
  )
  t.notMatch(JSON.stringify([logs, echoed.body]), TOKENS.admin)
})

t.test('resync is accepted with or without a body', async (t) => {
  const { call, resyncs } = await adminServer(t)
  t.equal((await call('POST', 'resync')).statusCode, 202)
  t.equal((await call('POST', 'resync', { cluster: 'prod' })).statusCode, 202)
  t.fits((await call('POST', 'resync', { cluster: 'prud' })).json(), { error: /no cluster prud. Known: prod/ })
  t.strictSame(resyncs, [undefined, 'prod'])
})

t.test('a wrong parameter is named', async (t) => {
  const { call } = await adminServer(t)
  for (const [method, url, body, error] of [
    ['GET', 'records?limit=0', undefined, /^limit: /],
    ['GET', 'records?state=gone', undefined, /^state: .*soft-deleted/],
    ['GET', 'records?clutser=prod', undefined, /clutser/],
    ['GET', 'records?next=nonsense', undefined, /^next: /],
    ['GET', 'records?cluster=a&cluster=b', undefined, /^cluster: /],
    ['GET', 'drain?cluster=prod&delete=perhaps', undefined, /^delete: expected true or false/],
    ['POST', 'pause', undefined, /^cluster: .*missing/],
    ['POST', 'resync', [1], /^the request: /],
    ...['approve', 'import', 'drain', 'decommission', 'rebind'].map((name) => [
      'POST',
      name,
      { cluster: 'prod' },
      /^hash: /,
    ]),
  ]) {
    const reply = await call(method, url, body)
    t.fits([reply.statusCode, reply.json().error], [400, error], url)
  }
})

t.test('records are paged across clusters, with full pages whatever the filter', async (t) => {
  const server = await adminServer(t)
  const { state, call } = server
  const owner = { kind: 'Ingress', namespace: 'retail', name: 'shop' }
  const many = Array.from({ length: 2100 }, (_, i) =>
    record(`p${i}`, i % 300 === 0 ? { state: 'soft-deleted', purgeAt: 5 } : {}),
  )
  await state.records.saveInBulk(key('prod'), [...many, record('told', { type: 'notice' })])
  await state.clusters.pin('far', 'uid')
  await state.records.saveInBulk(key('far'), [record('f', { owner, state: 'soft-deleted', hosts: ['f.example.com'] })])

  const pages = await everyPage(server, 'records?cluster=')
  t.strictSame(
    pages.map(({ items }) => items.length),
    [1000, 1000, 101],
  )
  t.equal(new Set(pages.flatMap(({ items }) => items.map(idOf))).size, 2101)
  t.strictSame(
    (await everyPage(server, 'records?state=soft-deleted&limit=4')).map(({ items }) => items.length),
    [4, 4],
  )

  const { items, next } = (await call('GET', 'records?cluster=far')).json()
  t.fits([items, next], [[{ cluster: 'far', type: 'plot', name: 'f', owner, state: 'soft-deleted' }], null])
  t.notOk('token' in items[0], 'the idempotency token stays in the table')
  for (const search of ['F.EXAMPLE', 'retail/shop'])
    t.strictSame((await call('GET', `records?search=${search}`)).json().items, items)
})

t.test('a page of large records stays within what a function may answer', async (t) => {
  const server = await adminServer(t)
  const outputs = { text: 'x'.repeat(300_000) }
  await server.state.records.saveInBulk(
    key('prod'),
    Array.from({ length: 15 }, (_, i) => record(`p${i}`, { outputs })),
  )
  t.strictSame(
    (await everyPage(server, 'records?cluster=prod')).map(({ items }) => items.length),
    [13, 2],
  )
})

t.test('work and activity are paged, and status stays small', async (t) => {
  const server = await adminServer(t)
  const { state, call } = server
  for (let i = 0; i < 105; i++) {
    const history = [
      { at: 1000 + i, took: 1, cause: 'test', steps: 0, error: 'no' },
      { at: 1, took: 1, cause: 'idle', steps: 0 },
    ]
    await state.work.release(await state.work.acquire(key('prod', `k${i}`), 0, 1, true), { error: 'no', history })
  }
  t.fits((await call('GET', 'status')).json().clusters, [{ failingKeys: 105, failing: { length: 100 } }])
  const work = (await everyPage(server, 'work?state=failing&limit=50')).flatMap(({ items }) => items)
  t.equal(new Set(work.map((item) => item.key)).size, 105)
  const activity = (await everyPage(server, 'activity?limit=50')).flatMap(({ items }) => items)
  t.strictSame(
    activity.map(({ at }) => at),
    Array.from({ length: 105 }, (_, i) => 1104 - i),
  )
})

t.test('the OpenAPI document describes every route from its schemas', async (t) => {
  const { call } = await adminServer(t)
  const { openapi, paths } = (await call('GET', 'openapi.json')).json()
  t.equal(openapi, '3.1.0')
  const described = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method} ${path}`),
  )
  const served = Object.entries({ get: QUERIES, post: COMMANDS }).flatMap(([method, names]) =>
    Object.keys(names).map((name) => `${method} /admin/api/${name}`),
  )
  t.strictSame(described.sort(), served.sort())

  const schemaOf = ({ content }) => content['application/json'].schema
  const records = paths['/admin/api/records'].get
  t.fits(
    records.parameters.find(({ name }) => name === 'limit'),
    { in: 'query', required: false, schema: { maximum: 10_000 } },
  )
  t.strictSame(schemaOf(records.responses[200]).properties.items.items.properties.state.enum, [
    'pending',
    'active',
    'soft-deleted',
    'purging',
  ])
  t.strictSame(schemaOf(paths['/admin/api/drain'].post.requestBody).required, ['cluster', 'hash'])
  t.ok(paths['/admin/api/resync'].post.responses[202])
})

t.test('a page of hosts ends at the size that a reply may have', async (t) => {
  const { call, state } = await adminServer(t)
  const hosts = Array.from({ length: 30 }, (_, i) => `h${i}.example.com`)
  // A host has the message three times: in its cause, its chain and its links.
  const failure = { kind: 'retry', reason: 'Long', message: 'x'.repeat(68_000), attempts: 1, retryAt: 1 }
  await state.records.saveInBulk({ cluster: 'prod', controller: 'plots', name: 'a' }, [record('a', { hosts, failure })])
  const first = (await call('GET', 'hosts')).json()
  const second = (await call('GET', `hosts?next=${first.next}`)).json()
  t.strictSame([first.items.length, second.items.length, second.next], [20, 10, null])
})
