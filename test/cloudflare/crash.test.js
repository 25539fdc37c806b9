import { DEPLOYMENT, INGRESS } from '../../lib/kube/kinds.ts'
import { crashTest } from '../support/crash.js'
import { ingress, path, rule } from '../support/manifests.js'
import { cloudflareWorld, FINALIZER, pair } from './setup.js'
import t from '../support/tap.js'

const shop = ingress('shop', [rule('shop.example.com')])

async function outcome({ world, cloudflare, rules, dns }) {
  const ingresses = (await world.kubectl.list(INGRESS)).map(({ metadata, status }) => [
    metadata.name,
    metadata.finalizers,
    !!status.loadBalancer.ingress,
  ])
  const connectors = (await world.kubectl.list(DEPLOYMENT)).length
  return { rules: rules(), dns: dns(), tunnels: cloudflare.tunnels.length, ingresses, connectors }
}

const published = (scope) => cloudflareWorld(scope, { before: ({ world }) => world.kubectl.apply(shop) })

t.test('the first Ingress, with its tunnel and connector', async (t) => {
  const end = await crashTest(t, {
    arrange: (scope) => cloudflareWorld(scope, { resync: false }),
    act: ({ world }) => world.kubectl.apply(shop),
    outcome,
  })
  t.fits(end, { dns: pair('shop.example.com'), tunnels: 1, connectors: 1, ingresses: [['shop', [FINALIZER], true]] })
})

t.test('editing its paths', async (t) => {
  const edited = ingress('shop', [rule('shop.example.com', path('/cart'))])
  const end = await crashTest(t, { arrange: published, act: ({ world }) => world.kubectl.apply(edited), outcome })
  t.fits([end.dns, end.rules], [pair('shop.example.com'), [{ path: '^/cart(/|$)' }, { service: 'http_status:404' }]])
})

t.test('moving an Ingress to another host', async (t) => {
  const moved = ingress('shop', [rule('store.example.com', path('/cart'))])
  const end = await crashTest(t, {
    arrange: published,
    act: ({ world }) => world.kubectl.apply(moved),
    outcome,
    sampled: true,
  })
  t.strictSame(end.dns, pair('store.example.com'))
})

t.test('deleting an Ingress', async (t) => {
  const end = await crashTest(t, {
    arrange: published,
    act: ({ world }) => world.kubectl.delete(INGRESS, 'shop'),
    outcome,
  })
  t.strictSame([end.dns, end.ingresses, end.rules], [[], [], [{ service: 'http_status:404' }]])
})
