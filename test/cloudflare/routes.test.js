import { DEPLOYMENT, INGRESS, SECRET, SERVICE } from '../../lib/kube/kinds.ts'
import { ingress, metadata, namespace, path, rule, service } from '../support/manifests.js'
import { annotated, backend, cloudflareWorld, FINALIZER, pair, TUNNEL } from './setup.js'
import t from '../support/tap.js'

const exact = (value, name) => path(value, name, { pathType: 'Exact' })
const regex = (value, name) => path(value, name, { pathType: 'ImplementationSpecific' })
const CONNECTOR = 'gatehouse-system/controlled-cloudflared-connector'
const TOKEN = 'gatehouse-system/controlled-cloudflared-token'

t.test('an Ingress gets its route, DNS, finalizer, status and Event', async (t) => {
  const { world, cloudflare, rules } = await cloudflareWorld(t)
  await world.apply(ingress('shop', [rule('shop.example.com')]))
  const target = `${cloudflare.tunnel(TUNNEL).id}.cfargotunnel.com`
  const comment = 'managed by cloudflare-tunnel-ingress-controller, tunnel [prod]'
  t.strictSame(rules(), [{ hostname: 'shop.example.com', service: backend('web') }, { service: 'http_status:404' }])
  t.fits(cloudflare.records, [
    { type: 'CNAME', name: 'shop.example.com', content: target, proxied: true, ttl: 1, comment },
    {
      type: 'TXT',
      name: '_ctic_managed.shop.example.com',
      proxied: false,
      content: '{"controller":"strrl.dev/cloudflare-tunnel-ingress-controller","tunnel":"prod"}',
    },
  ])
  const live = await world.get(INGRESS, 'shop')
  t.strictSame(live.metadata.finalizers, [FINALIZER])
  t.strictSame(live.status.loadBalancer.ingress, [{ hostname: target, ports: [{ port: 443, protocol: 'TCP' }] }])
  t.strictSame(await world.events('shop'), [
    { type: 'Normal', reason: 'CloudflareSynced', message: 'Published shop.example.com' },
  ])
  const logged = world.logs.find(({ step }) => step?.name === 'shop.example.com')
  t.fits(logged, { cluster: 'test', key: 'cloudflare/tunnel', cause: /^[0-9a-f-]{36}$/ }, 'the log names the audit ID')
})

t.test('the class comes from the annotation or an IngressClass', async (t) => {
  const { world, hosts } = await cloudflareWorld(t)
  const annotations = { 'kubernetes.io/ingress.class': 'cloudflare-tunnel' }
  await world.apply(
    ingress('annotated', [rule('a.example.com')], { annotations, ingressClassName: undefined }),
    ingress('classless', [rule('b.example.com')], { ingressClassName: undefined }),
    ingress('later', [rule('c.example.com')], { ingressClassName: 'edge' }),
  )
  t.strictSame(hosts(), ['a.example.com'])
  const spec = { controller: 'strrl.dev/cloudflare-tunnel-ingress-controller' }
  await world.apply({ apiVersion: 'networking.k8s.io/v1', kind: 'IngressClass', metadata: { name: 'edge' }, spec })
  t.strictSame(hosts(), ['a.example.com', 'c.example.com'])
  t.equal((await world.get(INGRESS, 'classless')).metadata.finalizers, undefined)
})

t.test('a new path leaves DNS alone', async (t) => {
  const { world, cloudflare, answer } = await cloudflareWorld(t)
  await world.apply(service('a'), ingress('shop', [rule('shop.example.com')]))
  const dnsBefore = structuredClone(cloudflare.records)
  await world.apply(ingress('shop', [rule('shop.example.com', path('/'), exact('/install.sh', 'a'))]))
  t.strictSame([cloudflare.records, answer('https://shop.example.com/install.sh')], [dnsBefore, backend('a')])
})

t.test('hosts run from the most specific, whatever their order', async (t) => {
  const { world, hosts, dns } = await cloudflareWorld(t)
  for (const [i, host] of ['*.example.com', 'app.example.com', '*.int.example.com'].entries())
    await world.apply(ingress(`i${i}`, [rule(host)]))
  t.strictSame(hosts(), ['app.example.com', '*.int.example.com', '*.example.com'])
  t.strictSame(dns(), pair(...hosts()))
})

t.test('a bad rule, path or backend costs only itself', async (t) => {
  const { world, hosts, answer } = await cloudflareWorld(t)
  const bucket = { path: '/files', pathType: 'Prefix', backend: { resource: { kind: 'Bucket', name: 'x' } } }
  const paths = [
    path('/'),
    regex('/(?=x)'),
    bucket,
    path('/admin', 'absent'),
    path('/named', 'web', { port: { name: 'nope' } }),
  ]
  const rules = [{ host: 'bare.example.com' }, rule(undefined), rule('shop.example.com', ...paths)]
  await world.apply(ingress('shop', rules, { tls: [{ hosts: ['shop.example.com'] }] }))
  t.strictSame(hosts(), ['shop.example.com'])
  t.equal(answer('https://shop.example.com/'), backend('web'))
  t.equal(answer('https://shop.example.com/admin'), 'http_status:503', 'it does not fall through to another backend')
  const said = (await world.events('shop')).map(({ reason, message }) => `${reason} ${message}`).join('\n')
  for (const cause of [
    /RuleSkipped bare.example.com.*no http/,
    /rules\[1\] has no host/,
    /not an RE2/,
    /only a Service/,
    /absent does not exist/,
    /no port named nope/,
    /TLSIgnored/,
  ]) {
    t.fits(said, cause)
  }
  t.strictSame((await world.counting(() => world.resync())).writes, [], 'warnings are said once')
})

t.test("a headless Service's port follows its pods", async (t) => {
  const { world, answer } = await cloudflareWorld(t)
  const slice = {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: metadata('pods-1', { labels: { 'kubernetes.io/service-name': 'pods' } }),
    addressType: 'IPv4',
    endpoints: [],
    ports: [{ name: 'admin', port: 9901 }],
  }
  await world.apply(
    service('pods', { clusterIP: 'None', ports: [{ name: 'admin', port: 81, targetPort: 'console' }] }),
    ingress('shop', [rule('shop.example.com', path('/', 'pods', { port: { name: 'admin' } }))]),
  )
  await world.apply(slice)
  t.equal(answer('https://shop.example.com/'), backend('pods', 9901))
})

t.test('a Service that comes late, goes and returns', async (t) => {
  const { world, dns, answer } = await cloudflareWorld(t)
  await world.apply(ingress('shop', [rule('shop.example.com', path('/', 'late'))]))
  t.strictSame(dns(), [])
  await world.apply(service('late'))
  t.equal(answer('https://shop.example.com/'), backend('late'))
  world.afterPass = () => t.strictSame(dns(), pair('shop.example.com'), 'DNS stays')
  await world.delete(SERVICE, 'late')
  t.equal(answer('https://shop.example.com/'), 'http_status:503')
  await world.apply(service('late'))
  t.equal(answer('https://shop.example.com/'), backend('late'))
})

t.test('an invalid edit keeps what was published, even on a shared host', async (t) => {
  const { world, answer, dns } = await cloudflareWorld(t)
  const api = (annotations, host = 'api.example.com') =>
    ingress('b-api', [rule('shop.example.com', path('/api', 'api')), rule(host)], { annotations })
  await world.apply(service('api'), service('new'), ingress('a-shop', [rule('shop.example.com')]), api())
  await world.apply(
    api(annotated({ 'connect-timeout': 'soon' }), 'moved.example.com'),
    ingress('a-shop', [rule('shop.example.com', path('/', 'new'))]),
  )
  t.equal(answer('https://shop.example.com/api'), backend('api'))
  t.equal(answer('https://shop.example.com/'), backend('new'), 'its neighbour can still change')
  t.strictSame(dns(), pair('shop.example.com', 'api.example.com'))
  t.fits(await world.events('b-api', 'TransformFailed'), [
    { message: /connect-timeout must be a positive duration.*"soon"/ },
  ])
  await world.apply(api(undefined, 'moved.example.com'))
  t.strictSame(dns(), pair('shop.example.com', 'moved.example.com'))
})

t.test('the oldest Ingress wins a contested path, and the next inherits it', async (t) => {
  const { world, answer, dns } = await cloudflareWorld(t)
  await world.apply(
    service('other'),
    ingress('a-old', [rule('shop.example.com')]),
    ingress('b-new', [rule('shop.example.com', path('/', 'other'))]),
  )
  t.equal(answer('https://shop.example.com/'), backend('web'))
  t.fits(await world.events('b-new'), [
    { reason: 'RuleSkipped', message: /already routed by the older Ingress\/default\/a-old/ },
  ])
  await world.delete(INGRESS, 'a-old')
  t.equal(answer('https://shop.example.com/'), backend('other'))
  t.strictSame([dns(), await world.get(INGRESS, 'a-old')], [pair('shop.example.com'), undefined])
})

t.test('confineHosts keeps a host for the namespace that claimed it first', async (t) => {
  const { world, answer } = await cloudflareWorld(t, { settings: { confineHosts: true } })
  await world.apply(namespace('a-rival'), service('a-rival/web'), ingress('a-rival/old', [rule('rival.example.com')]))
  await world.apply(ingress('shop', [rule('shop.example.com')]))
  await world.apply(ingress('a-rival/old', [rule('shop.example.com', path('/'), path('/login'))]))
  t.equal(answer('https://shop.example.com/login'), backend('web'), 'even against an older Ingress')
  t.fits(await world.events('old', 'RuleSkipped'), [{ message: /belongs to the namespace default/ }])
  await world.delete(INGRESS, 'shop')
  t.equal(answer('https://shop.example.com/login'), backend('web', 80, 'a-rival'))
})

t.test('the connector runs the official image with its token, and is put back', async (t) => {
  const { world, cloudflare } = await cloudflareWorld(t, {
    settings: { connector: { replicas: 2, extraArgs: ['--post-quantum'] } },
  })
  const container = async () => (await world.get(DEPLOYMENT, CONNECTOR)).spec.template.spec.containers[0]
  const token = async () => JSON.parse(atob(atob((await world.get(SECRET, TOKEN)).data['tunnel-token'])))
  t.fits(await container(), {
    image: /^cloudflare\/cloudflared:/,
    readinessProbe: { httpGet: { path: '/ready', port: 44483 } },
  })
  t.equal(
    (await container()).command.join(' '),
    'cloudflared --protocol auto --no-autoupdate tunnel --post-quantum --metrics 0.0.0.0:44483 run',
  )
  t.equal((await token()).t, cloudflare.tunnel(TUNNEL).id)

  const edit = {
    metadata: { annotations: { team: 'edge' } },
    spec: { template: { spec: { containers: [{ ...(await container()), image: 'other' }] } } },
  }
  await world.patch(DEPLOYMENT, CONNECTOR, edit)
  await world.delete(SECRET, TOKEN)
  t.fits(await world.get(DEPLOYMENT, CONNECTOR), {
    metadata: { annotations: { team: 'edge' } },
    spec: { replicas: 2 },
  })
  t.fits([await container(), await token()], [{ image: /cloudflared/ }, { t: cloudflare.tunnel(TUNNEL).id }])

  const template = async () => (await world.get(DEPLOYMENT, CONNECTOR)).spec.template.metadata.annotations
  const before = await template()
  cloudflare.tunnel(TUNNEL).secret = 'rotated'
  await world.resync()
  t.equal((await token()).s, 'rotated')
  t.notSame(await template(), before, 'a rotated token replaces the pods')
})

t.test("another controller's access control is published, with a Warning that names it", async (t) => {
  const { world, dns } = await cloudflareWorld(t)
  const annotations = { 'nginx.ingress.kubernetes.io/auth-url': 'https://sso.example.com' }
  await world.apply(ingress('shop', [rule('shop.example.com')], { annotations }))
  t.strictSame(dns(), pair('shop.example.com'))
  t.fits(await world.events('shop', 'AccessControlIgnored'), [{ type: 'Warning', message: /kubernetes.io\/auth-url/ }])
})
