import { readOnlyContext } from '../../lib/engine/index.ts'
import { blamesPolicy, failureOf } from '../../lib/providers/ngrok/errors.ts'
import { MINUTE } from '../../lib/support/time.ts'
import t from '../support/tap.js'
import { agent, AGENT, cloud, CLOUD, domain, DOMAIN, ngrokWorld } from './setup.js'

const KEY = '2abcDEFghiJKLmnoPQRstuVWXyz_7sEcReTpArTsEcReTpArT'
const refusal = (code, msg = 'refused', status = 400) =>
  failureOf({ status, body: { error_code: `ERR_NGROK_${code}`, status_code: status, msg } }, KEY)

t.test("what ngrok's codes mean", async (t) => {
  const kinds = {
    retry: [200, 201, 202, 203, 204, 205, 206, 207, 208, 220, 247],
    throttled: [225, 226, 432],
    quota: [401, 415, 418, 431, 433, 18008, 18010, 18020, 18021],
    conflict: [414, 417],
    invalid: [448, 454, 2204, 2235],
  }
  for (const [kind, codes] of Object.entries(kinds))
    for (const code of codes) t.equal(refusal(code).kind, kind, String(code))
  t.strictSame(
    [401, 403].map((status) => refusal(999, 'refused', status).kind),
    ['retry', 'quota'],
    'an unknown code for the account',
  )
  t.strictSame(
    [220, 2201, 2204, 2235, 18002, 22000].filter((code) => blamesPolicy(`ERR_NGROK_${code}`)),
    [2201, 2204, 2235, 18002],
  )
})

t.test('no echo of the key is kept', async (t) => {
  for (const code of [201, 207, 208]) t.notMatch(refusal(code, 'Yours: c29tZXRoaW5n').message, 'c29t', String(code))
  for (const echo of [KEY, `${KEY.slice(0, 12)}...`, KEY.split('_')[1], KEY.toLowerCase()])
    t.equal(refusal(999, `The key '${echo}' is odd`).message, "ERR_NGROK_999: The key '[redacted]' is odd")
})

t.test('a reply of the wrong shape, or a refused read, is retried and changes nothing', async (t) => {
  const { world, ngrok, condition } = await ngrokWorld(t, { agents: false })
  await world.apply(domain('site', 'site.ngrok.app'), cloud('shop', { url: 'https://shop.internal' }))
  const [[reservation], [endpoint]] = [ngrok.domains.items, ngrok.endpoints.items]
  const answers = [
    [200, {}],
    [200, []],
    [200, { endpoints: [endpoint], reserved_domains: [reservation] }],
    [200, { ...reservation, ...endpoint, id: 'another' }],
    [200, { ...reservation, domain: 'another.ngrok.app' }],
    [400, { error_code: 'ERR_NGROK_227', msg: 'The id is not valid' }],
  ]
  for (const [i, [status, body]] of answers.entries()) {
    ngrok.calls = []
    ngrok.faults = [{ match: /^GET/, status, body }]
    const description = `edit ${i}`
    await world.kubectl.apply(
      domain('site', 'site.ngrok.app', { description }),
      cloud('shop', { url: 'https://shop.internal', description }),
    )
    await world.settle(0)
    const kinds = (await world.records()).map(({ failure }) => failure?.kind)
    t.strictSame([ngrok.writes, kinds], [[], ['retry', 'retry']], JSON.stringify(body).slice(0, 60))
    ngrok.faults = []
    await world.advance(MINUTE)
    t.fits([ngrok.domains.items, ngrok.endpoints.items], [[{ description }], [{ id: endpoint.id, description }]])
  }

  ngrok.faults = [{ match: /^POST \/endpoints/, status: 201, body: endpoint, times: 1 }]
  await world.apply(cloud('new', { url: 'https://new.internal' }))
  await world.delete(CLOUD, 'new')
  t.strictSame(ngrok.endpoints.items, [endpoint], 'another endpoint in the reply to a create is not taken for ours')

  ngrok.lockout = 205
  await world.apply(domain('late', 'late.ngrok.app'))
  t.fits(await condition(DOMAIN, 'late'), { message: /ERR_NGROK_205/ })
  ngrok.lockout = undefined
  await world.advance(2 * MINUTE)
  t.fits(await condition(DOMAIN, 'late'), { status: 'True' }, 'an account that is let in again is noticed')
})

t.test('a list that lacks what is on record is checked by id', async (t) => {
  const { world, ngrok, condition } = await ngrokWorld(t)
  const [target] = world.runtime.targets
  async function signsOfLife() {
    const records = await world.records()
    const context = { ...readOnlyContext(world.runtime, target), kube: undefined }
    return target.controller.signsOfLife(records, context)
  }
  await world.apply(cloud('page'))
  t.strictSame(await signsOfLife(), [], 'a cloud endpoint is no sign of life')
  await world.apply(agent('app'))
  const alive = ['its agents keep 1 endpoint online at ngrok (https://app.ngrok.app)']
  t.strictSame(await signsOfLife(), alive)

  const body = { endpoints: [{ id: 'ep_odd', type: 'edge' }], reserved_domains: [], next_page_uri: null }
  ngrok.faults = [{ match: /^GET \/\w+\?/, status: 200, body }]
  t.strictSame((await world.counting(() => world.resync())).writes, [])
  t.fits([await condition(CLOUD, 'page'), await condition(AGENT, 'app')], [{ status: 'True' }, { status: 'True' }])
  t.strictSame(await signsOfLife(), alive)

  ngrok.faults = []
  ngrok.endpoints.items = ngrok.endpoints.items.map((item) => ({ ...item, id: `${item.id}x`, name: 'theirs-1' }))
  t.strictSame(await signsOfLife(), [], "nor is another's agent on the same URL")
})
