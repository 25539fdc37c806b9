// The history's limits, pages and users, with no cluster.
import { randomBytes } from 'node:crypto'
import { entryFrom } from '../../lib/history/entry.ts'
import { DAY } from '../../lib/support/time.ts'
import { adminServer, TOKENS } from '../operations/server.js'
import t from '../support/tap.js'

const LIMITS = { retention: DAY, maxEntries: 10_000 }
const step = (host, name = host) => ({ action: 'create', type: 'plot', name, why: 'it is new', hosts: [host] })
const entry = (more) => entryFrom({ at: Date.now(), cluster: 'prod', kind: 'change', summary: 'x', ...more }, String)

async function start(t, options) {
  const server = await adminServer(t, options)
  const get = async (query) => (await server.call('GET', `history?${new URLSearchParams(query)}`)).json()
  return { ...server, get }
}

t.test('pages go through every cluster, newest first, while entries are added', async (t) => {
  const { state, get } = await start(t)
  const at = Date.now() - 1000
  for (let i = 0; i < 21; i++) {
    const own = {
      at: at + i,
      cluster: i % 3 ? 'prod' : 'far',
      summary: `${i}`,
      steps: [step(`h${i % 10}.example.com`)],
    }
    await state.history.append(entry(own), LIMITS)
  }
  async function pages(query) {
    const found = []
    for (let next = ''; next !== null;) {
      const page = await get({ ...query, next })
      found.push(page.items.map(({ summary }) => summary).join())
      next = page.next
      await state.history.append(entry({ kind: 'pause' }), LIMITS)
    }
    return found
  }
  t.strictSame(await pages({ limit: 7 }), ['20,19,18,17,16,15,14', '13,12,11,10,9,8,7', '6,5,4,3,2,1,0'])
  t.strictSame(await pages({ limit: 2, host: 'h0.example.com' }), ['20,10', '0'])
  t.strictSame(await pages({ limit: 4, cluster: 'far', kind: 'change' }), ['18,15,12,9', '6,3,0'])
})

t.test('bad input is refused by name', async (t) => {
  const { get } = await start(t)
  t.strictSame(await get({ cluster: 'prod' }), { items: [], next: null })
  t.fits(await get({ cluster: 'typo' }), { error: /no cluster typo/ })
  t.fits(await get({ kind: 'typo' }), { error: /^kind: .*"approval"/ })
  t.fits(await get({ next: 'typo' }), { error: /^next: / })
  t.fits(await get({ limit: 0 }), { error: /^limit: / })
})

t.test('a cluster keeps only its newest entries', async (t) => {
  const { state, get } = await start(t, { config: { history: { maxEntries: 3 } } })
  for (let i = 1; i <= 52; i++) await state.history.append(entry({ summary: `${i}` }), { ...LIMITS, maxEntries: 3 })
  t.fits((await get()).items, [{ summary: '52' }, { summary: '51' }, { summary: '50' }])
  const [head] = await state.history.heads()
  const stored = []
  for await (const { summary } of state.history.read(head, LIMITS, { now: Date.now(), first: 99 })) stored.push(summary)
  t.strictSame(stored, ['52', '51', '50', '49', '48'], 'the others are deleted in batches')
})

t.test('an entry too large for the table loses steps, but not its failures or its hosts', async (t) => {
  const { state, get } = await start(t)
  const steps = Array.from({ length: 10_000 }, (_, i) => step(`h${i}.example.com`, randomBytes(50).toString('hex')))
  steps[9000].error = 'Refused'
  await state.history.append(entry({ steps }), LIMITS)
  t.fits((await get()).items, [{ stepCount: 10_000, steps: { length: 200 }, hosts: { length: 200 } }])
  t.fits((await get({ host: 'h9000.example.com' })).items, [{ steps: [{ error: 'Refused' }] }])
  t.fits((await get({ host: 'h9999.example.com' })).items, [{ steps: [] }])
})

t.test('an admin call names its caller', async (t) => {
  const arn = 'arn:aws:iam::123456789012:role/operator'
  const { app, get } = await start(t, { isTrusted: ({ headers }) => !headers.authorization && arn })
  const post = (name, token, user) => {
    const headers = { ...(token && { authorization: `Bearer ${token}` }), ...(user && { 'x-gatehouse-user': user }) }
    return app.inject({ method: 'POST', url: `/admin/api/${name}`, payload: { cluster: 'prod' }, headers })
  }
  await post('resume', TOKENS.admin)
  await post('pause', TOKENS.reader)
  t.strictSame((await get()).items, [], 'what was refused, or changed nothing, is left out')

  await post('pause', TOKENS.admin)
  await post('pause', TOKENS.admin)
  t.fits((await post('resync', TOKENS.admin)).json(), { stopped: [{ cluster: 'prod', stopped: 'paused' }] })
  await post('resume', TOKENS.rotated, encodeURIComponent('zoë\n'))
  await post('pause', undefined, 'somebody-else')
  await post('resume', TOKENS.admin, '100%')
  t.strictSame(
    (await get()).items.map(({ kind, user }) => `${kind} ${user}`),
    ['resume 100% (adminToken.0)', `pause ${arn}`, 'resume zoë (adminToken.1)', 'pause adminToken.0'],
  )
})
