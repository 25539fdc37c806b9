import { DEPLOYMENT, SECRET, SERVICE } from '../../lib/kube/kinds.ts'
import { GATEWAY, HTTP_ROUTE } from '../../lib/routes/gateway-api/kinds.ts'
import { DAY, MINUTE } from '../../lib/support/time.ts'
import { filter, gateway, HTTP, httpRoute, https, keyPair, tlsSecret, to } from '../gateway/manifests.js'
import { gatewayWorld } from '../gateway/setup.js'
import { endpoints, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { podsReady, toolsOf } from './tools.js'

const [SHOP, BLOG] = ['shop.example.com', 'blog.example.com']
const SECURE = https('secure', 'shop-tls', { hostname: SHOP })
const edge = (...more) => gateway('edge', { listeners: [HTTP, SECURE, ...more] })
const shop = (rules = [to('api')], spec) => httpRoute('shop', rules, { hostnames: [SHOP], ...spec })
const blog = httpRoute('blog', [to('web')], { hostnames: [BLOG] })

async function served(t, options) {
  const context = await gatewayWorld(t, options)
  const secret = tlsSecret('shop-tls', await keyPair(SHOP))
  await context.world.apply(endpoints('web'), endpoints('api'), secret, edge(), shop(), blog)
  await context.world.resync()
  return { ...context, ...toolsOf(context.world), secret }
}

t.test("each link of a Gateway's host, beside what nginx answers", async (t) => {
  const { world, runner, ask, secret, breakEach, healths } = await served(t)
  const { kubectl } = world
  const object = 'HTTPRoute/default/shop'
  const edited = (title, route, cause) => [title, () => kubectl.apply(route), () => kubectl.apply(shop()), cause]
  const clusterIP = async () => (await world.get(SERVICE, 'api')).spec.clusterIP

  async function agreesWithNginx(t) {
    const answer = (host, more) => ask('/', { host, ...more }).then(({ answer }) => answer, String)
    const answers = { [SHOP]: [await answer(SHOP), await answer(SHOP, { sni: SHOP })], [BLOG]: [await answer(BLOG)] }
    const verdictOf = (host, backend) => (answers[host].every((it) => it === backend) ? 'ready' : 'failing')
    const expected = { [SHOP]: verdictOf(SHOP, 'api'), [BLOG]: verdictOf(BLOG, 'web') }
    t.strictSame(await healths(), expected, `nginx answers ${JSON.stringify(answers)}`)
  }

  await breakEach(
    t,
    [SHOP, BLOG],
    [
      edited('a backend that does not exist', shop([to('apo')]), { code: 'BackendNotFound', object }),
      edited('a rule with no backend', shop([to()]), { code: 'RuleWithoutBackend', object }),
      edited('a refused filter', shop([to('api', '/', [filter('ExternalAuth', {})])]), {
        code: 'UnsupportedRule',
        object,
      }),
      edited(
        'an extension',
        shop([to('api', '/', [filter('ExtensionRef', { group: 'a.io', kind: 'Auth', name: 'x' })])]),
        {
          code: 'UnsupportedExtension',
          stage: 'policy',
        },
      ),
      edited('a misspelt Gateway', shop(undefined, { parentRefs: [{ name: 'egde' }] }), {
        code: 'ParentNotFound',
        message: /did you mean "default\/edge"/,
        object,
      }),
      edited('a misspelt listener', shop(undefined, { parentRefs: [{ name: 'edge', sectionName: 'htp' }] }), {
        code: 'NoMatchingParent',
        object,
      }),
      [
        'a narrower listener takes its requests',
        () =>
          kubectl.apply(
            edge({ ...HTTP, name: 'narrow', hostname: SHOP }),
            shop(undefined, { parentRefs: ['http', 'secure'].map((sectionName) => ({ name: 'edge', sectionName })) }),
          ),
        () => kubectl.apply(edge(), shop()),
        { code: 'ListenerShadowed', object },
      ],
      [
        'only the listener is left',
        () => kubectl.delete(HTTP_ROUTE, 'shop'),
        () => kubectl.apply(shop()),
        { code: 'NoRoute', object: 'Gateway/default/edge' },
      ],
      [
        'the TLS Secret is deleted',
        () => kubectl.delete(SECRET, 'shop-tls'),
        () => kubectl.apply(secret),
        { code: 'InvalidCertificateRef', stage: 'certificate', object: 'Gateway/default/edge' },
      ],
      [
        'no endpoint is ready',
        async () => {
          runner.backends.stop(await clusterIP(), 80)
          await kubectl.apply(endpoints('api', false))
        },
        async () => {
          await kubectl.delete(SERVICE, 'api')
          await kubectl.apply(service('api'), endpoints('api'))
        },
        { code: 'NoReadyEndpoint', object },
      ],
      [
        'the Gateway is deleted',
        () => kubectl.delete(GATEWAY, 'edge'),
        () => kubectl.apply(edge()),
        { code: 'ParentNotFound' },
        [SHOP, BLOG],
      ],
    ],
    agreesWithNginx,
  )
})

t.test('a Gateway whose pods are only marked', async (t) => {
  const { world, host, healths, admin, expectFailing, expectReady } = await served(t, { nginx: false })
  const [{ metadata }] = await world.kubectl.list(DEPLOYMENT, 'default')

  await t.test('waits for an address', async (t) => {
    t.fits(await host(SHOP), { health: 'waiting', cause: { code: 'AddressNotAssigned' } })
    await world.patch(
      SERVICE,
      metadata.name,
      { status: { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } } },
      'status',
    )
    await expectReady(t, [SHOP, BLOG])
  })

  await t.test('fails with no pod', async (t) => {
    await world.patch(DEPLOYMENT, metadata.name, podsReady(false), 'status')
    await expectFailing(t, [SHOP, BLOG], { code: 'NoAvailablePod', object: 'Gateway/default/edge' })
    await world.patch(DEPLOYMENT, metadata.name, podsReady(true), 'status')
    await expectReady(t, [SHOP, BLOG])
  })

  await t.test('keeps serving after a refused edit', async (t) => {
    const infrastructure = { parametersRef: { group: 'gateway.nginx.org', kind: 'NginxProxy', name: 'missing' } }
    await world.apply(
      gateway('edge', { listeners: [HTTP, SECURE], infrastructure }),
      httpRoute('new', [to('web')], { hostnames: ['new.example.com'] }),
    )
    t.strictSame(await healths(), { 'new.example.com': 'failing', [BLOG]: 'ready', [SHOP]: 'ready' })
    t.fits(await host(SHOP), { outdated: { code: 'ParametersRefNotFound', object: 'Gateway/default/edge' } })
    await world.delete(HTTP_ROUTE, 'new')
    await world.apply(edge())
  })

  await t.test('explain names the route, and no wildcard that does not serve the host', async (t) => {
    const subjects = async (subject) => (await admin.get('explain', { subject })).items.map((it) => it.subject)
    await world.apply(edge({ ...HTTP, name: 'wild', port: 8080, hostname: '*.example.com' }))
    t.strictSame(await subjects(`${SHOP}:443/cart`), ['HTTPRoute/default/shop', 'Gateway/default/edge'])
    await t.rejects(subjects('other.example.com'), { status: 404 })
    await world.apply(httpRoute('rest', [to('web')], { hostnames: ['*.example.com'] }))
    t.equal((await subjects('a.b.example.com'))[0], 'HTTPRoute/default/rest')
    await world.delete(HTTP_ROUTE, 'rest')
    await world.apply(edge())
  })

  await t.test('until the pods have reloaded, only a new host waits', async (t) => {
    const { kubelet } = world
    world.kubelet = undefined
    await world.apply(httpRoute('new', [to('web')], { hostnames: ['new.example.com'] }))
    t.strictSame(await healths(), { 'new.example.com': 'waiting', [BLOG]: 'ready', [SHOP]: 'ready' })
    await world.advance(10 * MINUTE)
    t.strictSame(await healths(), { 'new.example.com': 'failing', [BLOG]: 'ready', [SHOP]: 'ready' })
    t.fits(await host(SHOP), { outdated: { message: /has not yet reported the configuration/ } })
    world.kubelet = kubelet
    await world.delete(HTTP_ROUTE, 'new')
  })

  await t.test('fails when its certificate expires, with no pass', async (t) => {
    t.equal((await host(SHOP)).chain.at(-1).label, 'Certificate, expires within a day')
    world.clock.time += 2 * DAY
    await expectFailing(t, [SHOP], { code: 'CertificateExpired' })
  })
})
