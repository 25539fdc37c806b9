import { SECRET } from '../../lib/kube/kinds.ts'
import { REFERENCE_GRANT } from '../../lib/routes/gateway-api/kinds.ts'
import { metadata, namespace, service } from '../support/manifests.js'
import { gateway, HTTP, httpRoute, https, keyPair, tlsSecret, to } from './manifests.js'
import { unpacked } from './mounted.js'
import { gatewayWorld, summary } from './setup.js'
import t from '../support/tap.js'

const grant = (where, from, target) => ({
  apiVersion: `${REFERENCE_GRANT.group}/${REFERENCE_GRANT.version}`,
  kind: REFERENCE_GRANT.kind,
  metadata: metadata(where),
  spec: { from: [{ group: REFERENCE_GRANT.group, kind: from, namespace: 'default' }], to: [{ group: '', ...target }] },
})

t.test("another namespace's Service and Secret are used only while a ReferenceGrant says so", async (t) => {
  const { world, ask, status, parents } = await gatewayWorld(t)
  const secure = https('https', 'tls', { tls: { certificateRefs: [{ name: 'tls', namespace: 'other' }] } })
  await world.apply(
    ...[namespace('other'), service('other/far'), tlsSecret('other/tls', await keyPair('example.com'))],
    grant('other/unrelated', 'HTTPRoute', { kind: 'Service', name: 'near' }),
    gateway('edge', { listeners: [HTTP, secure] }),
    httpRoute('shop', [{ backendRefs: [{ name: 'far', namespace: 'other', port: 80 }] }]),
  )
  const state = async () => [
    (await ask('/')).answer,
    summary((await parents('shop'))[0]).ResolvedRefs,
    summary((await status()).listeners[1]).ResolvedRefs,
    (await world.kubectl.list(SECRET, 'default')).some(({ data }) =>
      Object.values(data).some((bundle) => unpacked(bundle).includes('.key')),
    ),
  ]
  const refused = [500, 'False/RefNotPermitted', 'False/RefNotPermitted', false]
  t.strictSame(await state(), refused)

  await world.apply(grant('other/a', 'HTTPRoute', { kind: 'Service' }), grant('other/b', 'Gateway', { kind: 'Secret' }))
  t.strictSame(await state(), ['far', 'True/ResolvedRefs', 'True/ResolvedRefs', true])
  t.fits(await ask('/', { sni: 'example.com' }), { answer: 'far', certificate: 'example.com' })

  for (const where of ['other/a', 'other/b']) await world.delete(REFERENCE_GRANT, where)
  t.strictSame(await state(), refused, 'the copy of the key goes with the grant')
})

t.test('a headless Service is reached at its ready endpoints', async (t) => {
  const { world, ask } = await gatewayWorld(t)
  const slice = (ready) => ({
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: metadata('pods', { labels: { 'kubernetes.io/service-name': 'bare' } }),
    addressType: 'IPv4',
    ports: [{ name: 'http', port: 8080 }],
    endpoints: [{ addresses: ['10.77.0.1'], conditions: { ready } }],
  })
  await world.apply(service('bare', { clusterIP: 'None' }), slice(false), gateway(), httpRoute('shop', [to('bare')]))
  t.equal((await ask('/')).answer, 503)
  await world.apply(slice(true))
  t.equal((await ask('/')).answer, 'bare')
})
