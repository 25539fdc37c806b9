// Nothing that is written is silently ignored.
import { existsSync, readFileSync } from 'node:fs'
import { parse } from 'yaml'
import { installation } from '../../lib/controllers/nginx-gateway/installation.ts'
import { settingsFrom, settingsSchema } from '../../lib/controllers/nginx-gateway/settings.ts'
import { validate } from '../../lib/controllers/nginx-gateway/validate.ts'
import { CRD, SERVICE } from '../../lib/kube/kinds.ts'
import { GATEWAY_CLASS, GROUP } from '../../lib/routes/gateway-api/kinds.ts'
import { isAllowedRepository } from '../../lib/support/images.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { metadata, namespace, service } from '../support/manifests.js'
import { stored } from '../support/reader.js'
import { expectAnswers } from './client.js'
import {
  backendTls,
  basicAuth,
  filter,
  gateway,
  gatewayClass,
  HTTP,
  httpRoute,
  https,
  keyPair,
  listenerSet,
  nginxProxy,
  policy,
  proxyRef,
  route,
  tlsSecret,
  to,
} from './manifests.js'
import { untypedIn } from './schemas.js'
import { gatewayWorld, messageOf, summary } from './setup.js'
import t from '../support/tap.js'

const OFFICIAL = new URL('../../../shared/upstream/', import.meta.url)
const SETTINGS = settingsFrom(settingsSchema.parse({}))
const CRDS = installation(SETTINGS).objects.filter(({ kind }) => kind === CRD.kind)
const SHOP = { host: 'shop.example.com' }
const API_ONLY = { backendRefs: [{ name: 'api', port: 80 }] }

const grant = (target) => ({
  apiVersion: `${GROUP}/v1beta1`,
  kind: 'ReferenceGrant',
  metadata: metadata('other/grant'),
  spec: {
    from: [{ group: GROUP, kind: 'HTTPRoute', namespace: 'default' }],
    to: [{ group: '', kind: 'Service', ...target }],
  },
})

t.test(
  'our CRDs take every official field',
  { skip: !existsSync(OFFICIAL) && 'the official CRDs are not at hand' },
  async (t) => {
    for (const { spec } of CRDS) {
      const files = ['crds', 'gateway-policies'].map(
        (folder) => new URL(`${folder}/${spec.group}_${spec.names.plural}.yaml`, OFFICIAL),
      )
      const file = files.find((url) => existsSync(url))
      if (!file) continue
      const official = parse(readFileSync(file, 'utf8'))
      const [ours, theirs] = [spec, official.spec].map(
        ({ versions }) => versions[0].schema.openAPIV3Schema.properties.spec,
      )
      t.strictSame(untypedIn(ours, theirs, { mayBeOpen: true }), [], spec.names.kind)
    }
  },
)

t.test('an object shows its unknown fields by itself', async (t) => {
  const rule = (more) => httpRoute('shop', [{ ...API_ONLY, ...more }])
  for (const [object, severity, message] of [
    [rule({ matches: [{ pth: { value: '/a' } }] }), 'error', /matches\[0\].pth .*"path"/],
    [rule({ filters: [filter('RequestHeaderModifier', { remov: ['x'] })] }), 'error', /remov .*"remove"/],
    [rule({ backendRefs: [{ nme: 5 }] }), 'error', /nme .*"name"/],
    [rule({ constructor: 1 }), 'error', /constructor is not a known field: expected one of name, filters/],
    [rule({ retry: { backoff: '1s' } }), 'warning', /^Not supported, and ignored: spec.rules\[0\].retry.backoff$/],
    [route('GRPCRoute', 'calls', [{ matches: [{ methd: {} }] }]), 'error', /methd .*"method"/],
    [route('TCPRoute', 'db', [API_ONLY], { hostnames: ['a.test'] }), 'error', /hostnames is not a known field/],
    [listenerSet('more', [{ ...HTTP, hostnam: 'a.test' }]), 'error', /"hostname"/],
    [policy('ClientSettingsPolicy', 'size', 'Gateway/edge', { body: { maxSise: '1m' } }), 'error', /"maxSize"/],
    [policy('RateLimitPolicy', 'rate', 'Gateway/edge', { rateLimit: { rejectCode: 200 } }), 'error', /rejectCode/],
    [basicAuth('staff', 'users', 'off'), 'error', /realm/],
    [gateway('edge', { infrastucture: {} }), 'error', /"infrastructure"/],
    [gateway('edge', { tls: { frontnd: {} } }), 'error', /"frontend"/],
    [gateway('edge', { defaultScope: 'All' }), 'warning', /spec.defaultScope/],
    [gatewayClass({ parameterRef: {} }), 'error', /"parametersRef"/],
    [grant({ names: ['far'] }), 'error', /"name"/],
    [nginxProxy('own', { kubernetes: { service: { typ: 'ClusterIP' } } }), 'error', /"type"/],
    [nginxProxy('own', { kubernetes: { deployment: { service: {} } } }), 'error', /deployment.service/],
    [nginxProxy('own', { kubernetes: { deployment: { replica: 2 } } }), 'warning', /replica of .*"replicas"/],
  ])
    t.fits(validate(stored(object), SETTINGS), [{ severity, message }], String(message))
})

t.test('a repository is the same in every spelling', async (t) => {
  for (const [repository, pattern, allowed = true] of [
    ['index.docker.io/library/nginx', 'nginx'],
    ['nginx', 'registry-1.docker.io/nginx'],
    ['Docker.IO:443/nginx/nginx-ingress', 'nginx/*'],
    ['GHCR.io./nginx/x', 'ghcr.io:443/nginx/*'],
    [`nginx:1.30@sha256:${'0'.repeat(64)}`, 'docker.io/library/nginx'],
    ['localhost:5000/nginx', 'LOCALHOST:5000/*'],
    ['ghcr.io:5000/nginx/x', 'ghcr.io/nginx/*', false],
    ['nginx:443/nginx-ingress', 'nginx/nginx-ingress', false],
    ['Nginx/nginx-ingress', 'nginx/nginx-ingress', false],
    ['docker.io.example.com/nginx', 'nginx', false],
    ['ghcr.io/library/nginx', 'ghcr.io/nginx', false],
  ])
    t.equal(isAllowedRepository(repository, [pattern]), allowed, `${repository} by ${pattern}`)
})

t.test('our CRDs refuse unknown fields, and the likeliest from a lenient client too', async (t) => {
  const { world } = await gatewayWorld(t, { nginx: false, services: [] })
  await world.apply(namespace('other'))
  const create = (object, fieldValidation) => world.kubectl.create(object, { fieldValidation, dryRun: 'All' })
  const slips = [
    httpRoute('shop', [to('web')], { hostname: 'shop.example.com' }),
    httpRoute('shop', [{ match: [{ path: { value: '/a' } }] }]),
    gateway('edge', { listeners: [{ ...HTTP, hostnames: ['a.example.com'] }] }),
    grant({ names: ['far'] }),
  ]
  for (const object of slips) await t.rejects(create(object, 'Ignore'), /unknown field: did you mean/)
  for (const object of [
    ...slips,
    httpRoute('shop', [{ timeouts: { reqest: '1s' } }]),
    gatewayClass({ anything: 1 }, 'other'),
    nginxProxy('own', { telemetry: { anything: 1 } }),
    ...['GRPCRoute', 'TLSRoute', 'TCPRoute', 'UDPRoute'].map((kind) =>
      route(kind, 'a', [{ ...API_ONLY, anything: 1 }]),
    ),
    listenerSet('more', [{ ...HTTP, anything: 1 }]),
    backendTls('tls', { name: 'api' }, { hostname: 'a.test', anything: 1 }),
    ...['ClientSettings', 'ProxySettings', 'RateLimit', 'UpstreamSettings'].map((kind) =>
      policy(`${kind}Policy`, 'a', 'Gateway/edge', { anything: 1 }),
    ),
    { ...basicAuth('staff', 'users'), spec: { type: 'Basic', anything: 1 } },
  ])
    await t.rejects(create(object, 'Strict'), /unknown field/)
  t.fits(await create(httpRoute('shop', [{ timeouts: { request: '1s' } }]), 'Strict'), {
    spec: { rules: [{ timeouts: { request: '1s' } }] },
  })
})

// Last, because it replaces the CRDs.
t.test('a stored object with an unknown field fails closed', async (t) => {
  const { world, ask, parents, status, isSilent } = await gatewayWorld(t)
  const lenient = structuredClone(CRDS)
  for (const { schema } of lenient.flatMap(({ spec }) => spec.versions))
    schema.openAPIV3Schema.properties.spec = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }
  await world.kubectl.apply(...lenient)
  world.cluster.forgetInstallation()
  await world.apply(namespace('other'), service('other/far'), tlsSecret('tls', await keyPair('example.com')))
  const store = async (...objects) => {
    for (const object of objects) await until('the lenient CRD', () => world.kubectl.apply(object))
    await world.settle()
  }
  const listeners = [HTTP, { ...HTTP, name: 'inner', port: 81 }]
  await store(
    gateway('edge', { listeners }),
    httpRoute('broad', [to('web')]),
    httpRoute('by-host', [to('api', '/host')], { hostname: SHOP.host }),
    httpRoute('a-path', [{ ...API_ONLY, match: [{ path: { value: '/admin' } }] }]),
    httpRoute('by-section', [to('api', '/inner')], { parentRefs: [{ name: 'edge', sectionname: 'inner' }] }),
    httpRoute('granted', [{ ...to(undefined, '/far'), backendRefs: [{ name: 'far', namespace: 'other', port: 80 }] }]),
    grant({ nmae: 'near' }),
  )
  await expectAnswers(t, ask, [
    ['/host', 500, SHOP],
    ['/host', 'web'],
    ['/admin', 500],
    ['/', 'web'],
    ['/inner', 500, { port: 81 }],
    ['/inner', 'web'],
    ['/far', 500],
  ])
  for (const [name, meant] of [
    ['by-host', 'hostnames'],
    ['a-path', 'matches'],
    ['by-section', 'sectionName'],
  ]) {
    const [parent] = await parents(name)
    t.equal(summary(parent).Accepted, 'False/UnsupportedValue')
    t.match(messageOf(parent, 'Accepted'), new RegExp(`is not a known field: did you mean "${meant}"`))
  }
  t.match(messageOf((await parents('granted'))[0], 'ResolvedRefs'), /grant grants nothing, since spec.to\[0\].nmae/)
  await isSilent(t)

  const narrow = { ...HTTP, name: 'narrow', hostname: SHOP.host, allowedRoute: {} }
  await store(
    gateway('edge', {
      listeners: [HTTP, narrow, { ...HTTP, name: 'vague', zzzzzz: 1 }, https('tls', 'tls')],
      tls: { frontnd: {} },
    }),
  )
  await expectAnswers(t, ask, [
    ['/', 404, SHOP],
    ['/', 'web'],
    ['/', 404, { sni: 'example.com' }],
  ])
  t.fits(
    (await status()).listeners.map((it) => messageOf(it, 'Accepted')),
    [/is accepted/, /"allowedRoutes"/, /zzzzzz/, /"frontend"/],
  )

  const { metadata: before } = await world.get(SERVICE, 'edge-nginx')
  await store(gateway('edge', { listeners: [narrow] }))
  t.equal(
    (await world.get(SERVICE, 'edge-nginx')).metadata.uid,
    before.uid,
    'with no sound listener, it keeps its address',
  )

  await store(gateway('private', { infrastructure: { parameterRef: proxyRef('internal').parametersRef } }))
  t.strictSame(
    [summary(await status('private')).Accepted, await world.get(SERVICE, 'private-nginx')],
    ['False/Invalid', undefined],
  )
  await store(gatewayClass({ parameterRef: {} }))
  t.match(messageOf((await world.get(GATEWAY_CLASS, 'nginx')).status, 'Accepted'), /"parametersRef"/)
})
