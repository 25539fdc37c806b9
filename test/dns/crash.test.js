import { SERVICE } from '../../lib/kube/kinds.ts'
import { HTTP_ROUTE } from '../../lib/routes/gateway-api/kinds.ts'
import { crashTest } from '../support/crash.js'
import t from '../support/tap.js'
import { dnsWorld, IP, PROVIDERS, published, site } from './setup.js'

const SHOP = 'shop.example.com'
const outcome = ({ lines }) => lines()

async function always({ lines }) {
  if (!(await lines()).some((line) => line.includes(` ${SHOP} `))) throw new Error(`${SHOP} does not resolve`)
}

for (const provider of PROVIDERS) {
  const empty = (scope) => dnsWorld(scope, { provider })
  async function serving(scope) {
    const context = await empty(scope)
    await context.world.apply(site('shop'))
    return context
  }

  t.test(`${provider}: crashes while publishing`, async (t) => {
    const act = ({ world }) => world.kubectl.apply(site('shop'))
    t.strictSame(await crashTest(t, { arrange: empty, act, outcome }), published(IP, SHOP))
  })

  t.test(`${provider}: crashes while an address becomes a hostname`, async (t) => {
    const status = { loadBalancer: { ingress: [{ hostname: 'lb.example.net' }] } }
    const act = ({ world }) => world.kubectl.patch(SERVICE, 'edge-nginx', { status }, 'status')
    t.strictSame(await crashTest(t, { arrange: serving, act, outcome, always, sampled: provider === 'cloudflare' }), [
      `CNAME ${SHOP} lb.example.net`,
      `TXT _gatehouse.${SHOP} ours`,
    ])
  })

  t.test(`${provider}: crashes while a route is deleted`, async (t) => {
    const act = ({ world }) => world.kubectl.delete(HTTP_ROUTE, 'shop')
    t.strictSame(await crashTest(t, { arrange: serving, act, outcome }), [])
  })

  t.test(`${provider}: crashes while the Gateway stops being exposed`, async (t) => {
    t.strictSame(await crashTest(t, { arrange: serving, act: ({ expose }) => expose(null), outcome }), [])
  })
}
