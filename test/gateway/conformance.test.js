// One test for each manifest of the Gateway API's conformance suite, with what the specification expects of it.
import { DEPLOYMENT, ENDPOINT_SLICE } from '../../lib/kube/kinds.ts'
import { GATEWAY, GATEWAY_CLASS, HTTP_ROUTE, REFERENCE_GRANT } from '../../lib/routes/gateway-api/kinds.ts'
import { expectAnswers, tally } from './client.js'
import { HTTP, nginxProxy, proxyRef } from './manifests.js'
import { summary } from './setup.js'
import { conformanceWorld, INFRA, manifestNames, skip, WEB } from './upstream.js'
import t from '../support/tap.js'

const [V1, V2, V3] = [1, 2, 3].map((n) => `infra-backend-v${n}`)
const HEALTHY = { Accepted: 'True/Accepted', ResolvedRefs: 'True/ResolvedRefs' }
const SERVED = {
  ...HEALTHY,
  Programmed: 'True/Programmed',
  supportedKinds: [{ group: 'gateway.networking.k8s.io', kind: 'HTTPRoute' }],
}
const sending = (headers) => ({ headers })
const generations = ({ conditions }) => [...new Set(conditions.map(({ observedGeneration }) => observedGeneration))]

async function routeSays(t, { parents }, expected, ...route) {
  t.strictSame((await parents(...route)).map(summary), [{ ...HEALTHY, ...expected }])
}

const unresolved = (name, reason) => async (t, suite) => {
  await routeSays(t, suite, { ResolvedRefs: `False/${reason}` }, name)
  await expectAnswers(t, suite.ask, [['/', 500]])
}

async function grantedSecret(t, { world, listeners, ask }, [gateway, grant]) {
  const { name } = gateway.metadata
  t.fits(await listeners(name), { https: SERVED })
  t.equal((await ask('/', { through: name, sni: 'example.org' })).certificate, 'example.org')
  await world.delete(REFERENCE_GRANT, `${WEB}/${grant.metadata.name}`)
  t.fits(await listeners(name), { https: { ResolvedRefs: 'False/RefNotPermitted' } })
  await t.rejects(ask('/', { through: name, sni: 'example.org' }), /unrecognized name/)
}

const EXPECTATIONS = {
  async 'gateway-invalid-listeners-unsupported-protocol'(t, { status, listeners }) {
    const [only, mixed] = ['gateway-only-unsupported-protocols', 'gateway-supported-and-unsupported-protocols']
    t.equal(summary(await status(only)).Accepted, 'False/ListenersNotValid')
    t.strictSame(summary(await status(mixed)), { Accepted: 'True/ListenersNotValid', Programmed: 'True/Programmed' })
    t.fits(await listeners(mixed), {
      http: SERVED,
      invalid: { Accepted: 'False/UnsupportedProtocol', attachedRoutes: 0 },
    })
    t.strictSame((await listeners(only)).invalid.supportedKinds, [])
  },
  async 'gateway-invalid-parameters-ref'(t, { world, status }, [{ metadata }]) {
    t.equal(summary(await status(metadata.name)).Accepted, 'False/InvalidParameters')
    t.notOk(await world.get(DEPLOYMENT, `${INFRA}/${metadata.name}-nginx`))
  },
  async 'gateway-invalid-tls-configuration'(t, { listeners }, objects) {
    const https = { ResolvedRefs: 'False/InvalidCertificateRef', Programmed: 'False/Invalid', attachedRoutes: 0 }
    for (const { metadata } of objects.filter(({ kind }) => kind === 'Gateway'))
      t.fits(await listeners(metadata.name), { https })
  },
  async 'gateway-modify-listeners'(t, { listeners, editListeners, ask }) {
    const added = { ...HTTP, hostname: 'data.test.com', allowedRoutes: { namespaces: { from: 'All' } } }
    await editListeners('gateway-add-listener', (present) => [...present, added])
    await editListeners('gateway-remove-listener', (present) => present.slice(1))
    const one = { ...SERVED, attachedRoutes: 1 }
    t.fits(await listeners('gateway-add-listener'), { https: one, http: one })
    t.fits(await listeners('gateway-remove-listener'), { http: one })
    t.strictSame(Object.keys(await listeners('gateway-remove-listener')), ['http'])
    await expectAnswers(t, ask, [['/', V1, { through: 'gateway-add-listener', host: 'data.test.com' }]])
  },
  async 'gateway-observed-generation-bump'(t, { status, editListeners }, [{ metadata }]) {
    t.strictSame(generations(await status(metadata.name)), [1])
    await editListeners(metadata.name, (present) => [...present, { ...HTTP, name: 'other', hostname: 'foo.com' }])
    const after = await status(metadata.name)
    t.strictSame([after, ...after.listeners].map(generations), [[2], [2], [2]])
  },
  async 'gateway-secret-missing-reference-grant'(t, { listeners }, [{ metadata }]) {
    t.fits(await listeners(metadata.name), { https: { ResolvedRefs: 'False/RefNotPermitted', attachedRoutes: 0 } })
  },
  'gateway-secret-reference-grant-all-in-namespace': grantedSecret,
  'gateway-secret-reference-grant-specific': grantedSecret,
  async 'gateway-with-attached-routes'(t, suite) {
    const { listeners } = suite
    t.fits(await listeners('gateway-with-one-attached-route'), { http: { ...SERVED, attachedRoutes: 1 } })
    t.fits(await listeners('gateway-with-two-attached-routes'), { http: { ...SERVED, attachedRoutes: 2 } })
    t.fits(await listeners('unresolved-gateway-with-one-attached-unresolved-route'), {
      tls: { Programmed: 'False/Invalid', ResolvedRefs: 'False/InvalidCertificateRef', attachedRoutes: 1 },
    })
    await routeSays(t, suite, { Accepted: 'False/NoMatchingListenerHostname' }, 'http-route-not-accepted')
    await routeSays(t, suite, { ResolvedRefs: 'False/BackendNotFound' }, 'http-route-4')
  },
  async 'gatewayclass-observed-generation-bump'(t, { world }, [{ metadata }]) {
    t.strictSame(generations((await world.get(GATEWAY_CLASS, metadata.name)).status), [1])
    await world.patch(GATEWAY_CLASS, metadata.name, { spec: { description: 'new' } })
    const { status } = await world.get(GATEWAY_CLASS, metadata.name)
    t.strictSame([generations(status), summary(status)], [[2], { Accepted: 'False/GatewayClassConflict' }])
  },
  async 'httproute-cross-namespace'(t, suite) {
    await routeSays(t, suite, {}, 'cross-namespace', WEB)
    await expectAnswers(t, suite.ask, [['/', 'web-backend', { through: 'backend-namespaces' }]])
  },
  'httproute-exact-path-matching': (t, { ask }) =>
    expectAnswers(t, ask, [
      ['/one', V1],
      ['/two', V2],
      ...['/', '/one/example', '/two/', '/Two'].map((path) => [path, 404]),
    ]),
  'httproute-header-matching': (t, { ask }) =>
    expectAnswers(t, ask, [
      ['/', V1, sending({ Version: 'one' })],
      ['/', V2, sending({ Version: 'two' })],
      ['/', V1, sending({ Version: 'two', Color: 'orange' })],
      ['/', V2, sending({ Version: 'two', Color: 'blue' })],
      ...Object.entries({ orange: 404, blue: V1, green: V1, red: V2, yellow: V2, purple: 404 }).map(
        ([color, answer]) => ['/', answer, sending({ color })],
      ),
    ]),
  async 'httproute-https-listener'(t, { ask }) {
    const at = (host) => ({ through: 'same-namespace-with-https-listener', host, sni: host })
    await expectAnswers(t, ask, [
      ['/', V1, at('example.org')],
      ['/', 404, at('unknown-example.org')],
      ['/', V2, at('second-example.org')],
    ])
  },
  'httproute-invalid-cross-namespace-backend-ref': unresolved('invalid-cross-namespace-backend-ref', 'RefNotPermitted'),
  async 'httproute-invalid-cross-namespace-parent-ref'(t, suite, [{ metadata }]) {
    await routeSays(t, suite, { Accepted: 'False/NotAllowedByListeners' }, metadata.name, WEB)
    t.equal((await suite.listeners('same-namespace')).http.attachedRoutes, 0)
    await expectAnswers(t, suite.ask, [['/', 404]])
  },
  'httproute-invalid-nonexistent-backendref': unresolved('invalid-nonexistent-backend-ref', 'BackendNotFound'),
  'httproute-invalid-reference-grant': unresolved('reference-grant', 'RefNotPermitted'),
  async 'httproute-listener-hostname-matching'(t, { ask, parents }, [{ metadata }]) {
    const hosts = {
      ...{ 'bar.com': V1, 'foo.bar.com': V2, 'baz.bar.com': V3, 'several.labels.bar.com': V3 },
      ...{ 'several.labels.foo.com': V3, 'foo.com': 404, 'no.matching.host': 404 },
    }
    await expectAnswers(
      t,
      ask,
      Object.entries(hosts).map(([host, answer]) => ['/', answer, { through: metadata.name, host }]),
    )
    t.strictSame(
      (await parents('backend-v3')).map(({ parentRef }) => parentRef.sectionName),
      ['listener-3', 'listener-4'],
    )
  },
  'httproute-matching': (t, { ask }) =>
    expectAnswers(t, ask, [
      ...['/', '/example', '/v2example', '/foo/v2/example'].map((path) => [path, V1]),
      ...['/v2', '/v2/', '/v2/example'].map((path) => [path, V2]),
      ['/', V1, sending({ Version: 'one' })],
      ['/', V2, sending({ Version: 'two' })],
    ]),
  async 'httproute-observed-generation-bump'(t, { world, parents, ask }, [{ metadata }]) {
    t.strictSame((await parents(metadata.name)).map(generations), [[1]])
    await world.patch(HTTP_ROUTE, `${INFRA}/${metadata.name}`, {
      spec: { rules: [{ backendRefs: [{ name: V2, port: 8080 }] }] },
    })
    t.strictSame((await parents(metadata.name)).map(generations), [[2]])
    await expectAnswers(t, ask, [['/', V2]])
  },
  async 'httproute-omitted-backendrefs'(t, suite) {
    await routeSays(t, suite, {}, 'omitted-backendrefs')
    await expectAnswers(t, suite.ask, [
      ['/omitted-no-forward', 500],
      ['/empty-no-forward', 500],
      ['/forward', V1],
    ])
  },
  async 'httproute-redirect-host-and-status'(t, { ask }) {
    for (const [path, answer] of Object.entries({ '/hostname-redirect': 302, '/host-and-status': 301 }))
      t.fits(await ask(path), { answer, headers: { location: `http://example.org${path}` } })
  },
  async 'httproute-reference-grant'(t, suite) {
    await routeSays(t, suite, {}, 'reference-grant')
    await expectAnswers(t, suite.ask, [['/', 'web-backend']])
    await suite.world.delete(REFERENCE_GRANT, `${WEB}/reference-grant`)
    await unresolved('reference-grant', 'RefNotPermitted')(t, suite)
  },
  async 'httproute-request-header-modifier'(t, { ask }) {
    const received = async (path, headers) => {
      const { seen } = await ask(path, { headers })
      return Object.fromEntries(
        Object.entries(seen.headers).flatMap(([name, value]) =>
          name.startsWith('x-header-') ? [[name.slice(9), value]] : [],
        ),
      )
    }
    t.strictSame(await received('/set', { 'X-Header-Set': 'old', 'X-Header-Other': '1' }), {
      set: 'set-overwrites-values',
      other: '1',
    })
    t.strictSame(await received('/add'), { add: 'add-appends-values' })
    t.strictSame(await received('/add', { 'X-Header-Add': 'old' }), { add: 'old,add-appends-values' })
    t.strictSame(await received('/remove', { 'X-Header-Remove': 'old' }), {})
    t.strictSame(
      await received('/multiple', { 'X-Header-Set-2': 'old', 'X-Header-Add-2': 'old', 'X-Header-Remove-2': 'old' }),
      {
        ...{ 'set-1': 'header-set-1', 'set-2': 'header-set-2' },
        ...{ 'add-1': 'header-add-1', 'add-2': 'old,header-add-2', 'add-3': 'header-add-3' },
      },
    )
    t.strictSame(
      await received('/case-insensitivity', { 'x-header-set': 'old', 'x-header-add': 'old', 'x-header-remove': 'old' }),
      { set: 'header-set', add: 'old,header-add' },
    )
  },
  async 'httproute-service-types'(t, { world, ask }) {
    await expectAnswers(t, ask, [
      ['/headless', 503],
      ['/headless-manual-endpointslices', 503],
    ])
    const endpoints = (n) => [
      { addresses: [`10.244.${process.pid % 256}.${n}`] },
      { addresses: ['192.0.2.1'], conditions: { ready: false } },
    ]
    // No EndpointSlice controller runs here, so this makes the slice of the Service that has a selector.
    const metadata = { namespace: INFRA, name: 'headless', labels: { 'kubernetes.io/service-name': 'headless' } }
    const ports = [{ name: 'first-port', port: 3000 }]
    await world.kubectl.apply({
      apiVersion: 'discovery.k8s.io/v1',
      kind: 'EndpointSlice',
      metadata,
      addressType: 'IPv4',
      ports,
      endpoints: endpoints(1),
    })
    await world.patch(ENDPOINT_SLICE, `${INFRA}/headless-manual-endpointslices-ip4`, { endpoints: endpoints(2) })
    await expectAnswers(
      t,
      ask,
      ['manual-endpointslices', 'headless', 'headless-manual-endpointslices'].map((name) => [`/${name}`, name]),
    )
  },
  async 'httproute-simple-same-namespace'(t, suite, [{ metadata }]) {
    await routeSays(t, suite, {}, metadata.name)
    await expectAnswers(t, suite.ask, [['/', V1]])
  },
  async 'httproute-weight'(t, { ask }) {
    const counts = await tally(1000, () => ask('/'))
    t.strictSame(Object.keys(counts).sort(), [V1, V2])
    // Over five standard deviations.
    t.ok(Math.abs(counts[V1] - 700) < 80, JSON.stringify(counts))
  },
}

t.test("the Gateway API's conformance manifests, on its own CRDs", { skip }, async (t) => {
  const suite = await conformanceWorld(t)
  t.strictSame(
    (await manifestNames()).filter((name) => !EXPECTATIONS[name]),
    ['base'],
    'every manifest has a test',
  )
  for (const name of ['same-namespace', 'same-namespace-with-https-listener', 'all-namespaces', 'backend-namespaces'])
    t.strictSame(summary(await suite.status(name)), { Accepted: 'True/Accepted', Programmed: 'True/Programmed' })

  for (const [name, check] of Object.entries(EXPECTATIONS))
    await t.test(name, async (t) => check(t, suite, await suite.given(t, name)))

  await t.test("the official NginxProxy CRD's defaults are not reported as unsupported", async (t) => {
    const { world, given } = suite
    const [{ metadata }] = await given(t, 'gateway-observed-generation-bump')
    const spec = { logging: {}, kubernetes: { deployment: { replicas: 2, container: { image: {} } }, service: {} } }
    await world.kubectl.apply(nginxProxy(`${INFRA}/own`, spec))
    await world.patch(GATEWAY, `${INFRA}/${metadata.name}`, { spec: { infrastructure: proxyRef('own') } })
    t.strictSame(summary(await suite.status(metadata.name)), {
      Accepted: 'True/Accepted',
      Programmed: 'True/Programmed',
    })
    t.equal((await world.get(DEPLOYMENT, `${INFRA}/${metadata.name}-nginx`)).spec.replicas, 2)
    await suite.isSilent(t)
  })
})
