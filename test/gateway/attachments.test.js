// ListenerSets, policies and the further kinds of route, as they come and go in a cluster.
import { SERVICE } from '../../lib/kube/kinds.ts'
import { AUTHENTICATION_FILTER, CLIENT_SETTINGS_POLICY } from '../../lib/controllers/nginx-gateway/kinds.ts'
import { BACKEND_TLS_POLICY, GATEWAY, LISTENER_SET, TCP_ROUTE } from '../../lib/routes/gateway-api/kinds.ts'
import { endpoints, secret } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { expectAnswers } from './client.js'
import {
  authority,
  backendTls,
  basicAuth,
  extension,
  gateway,
  HTTP,
  httpRoute,
  keyPair,
  listenerSet,
  policy,
  route,
  to,
} from './manifests.js'
import { gatewayWorld, messageOf, summary } from './setup.js'

const SHOP = { host: 'shop.example.com' }
const OPEN = { allowedListeners: { namespaces: { from: 'Same' } } }

t.test('a ListenerSet serves through its Gateway, moves to another, and is told when it has none', async (t) => {
  const { world, ask, status, parents, isSilent } = await gatewayWorld(t)
  const set = (name) => listenerSet('shop', [{ ...HTTP, hostname: SHOP.host }], { name })
  const said = async () => (await world.get(LISTENER_SET, 'shop')).status
  const health = async () =>
    (await world.admin('GET', '/admin/api/hosts')).json().items.map(({ host, health }) => `${host} ${health}`)
  await world.apply(endpoints('web'), gateway(), gateway('other', OPEN), set('edge'))
  await world.apply(httpRoute('shop', [to('web')], { parentRefs: [{ kind: 'ListenerSet', name: 'shop' }] }))
  t.strictSame(summary(await said()), { Accepted: 'False/NotAllowed', Programmed: 'False/NotAllowed' })
  t.equal((await ask('/', SHOP)).answer, 404)
  t.ok((await health()).includes(`${SHOP.host} failing`))

  await world.apply(gateway('edge', OPEN))
  await world.resync()
  t.strictSame(
    [(await ask('/', SHOP)).answer, (await status()).attachedListenerSets, await health()],
    ['web', 1, [`${SHOP.host} ready`]],
  )
  await isSilent(t)

  await world.apply(set('other'))
  await expectAnswers(t, ask, [
    ['/', 404, SHOP],
    ['/', 'web', { ...SHOP, through: 'other' }],
  ])
  t.strictSame(summary(await said()), { Accepted: 'True/Accepted', Programmed: 'True/Programmed' })
  t.strictSame(
    [(await parents('shop')).map((it) => summary(it).Accepted), (await status()).attachedListenerSets],
    [['True/Accepted'], undefined],
  )
  await isSilent(t)

  await world.delete(GATEWAY, 'other')
  t.strictSame([(await said()).conditions, await parents('shop')], [undefined, []])
})

t.test('a policy has an entry for each Gateway that it reaches, for as long as it does', async (t) => {
  const { world, ask, isSilent } = await gatewayWorld(t)
  const size = (name, maxSize) => policy('ClientSettingsPolicy', name, 'HTTPRoute/shop', { body: { maxSize } })
  const entries = async (name) =>
    (await world.get(CLIENT_SETTINGS_POLICY, name)).status.ancestors
      .map((it) => `${it.ancestorRef.name} ${summary(it).Accepted}`)
      .sort()
  const upload = async () => (await ask('/', { method: 'POST', body: 'x'.repeat(2000) })).answer
  await world.apply(
    gateway(),
    gateway('other'),
    httpRoute('shop', [to('web')], { parentRefs: [{ name: 'edge' }, { name: 'other' }] }),
  )
  await world.apply(size('a', '1k'), size('b', '1m'))
  t.strictSame(
    [await upload(), await entries('a'), await entries('b')],
    [413, ['edge True/Accepted', 'other True/Accepted'], ['edge False/Conflicted', 'other False/Conflicted']],
  )
  t.fits(await world.events('b'), [{ reason: 'Conflicted' }, { reason: 'Conflicted' }])
  await isSilent(t)

  await world.delete(CLIENT_SETTINGS_POLICY, 'a')
  await world.apply(httpRoute('shop', [to('web')]))
  t.strictSame([await upload(), await entries('b')], ['web', ['edge True/Accepted']])
})

t.test('a password file is followed as it changes, and a host without one is failing', async (t) => {
  const { world, ask, isSilent } = await gatewayWorld(t)
  const said = async () =>
    (await world.get(AUTHENTICATION_FILTER, 'staff')).status.controllers.map((it) => summary(it).Accepted)
  const as = async (auth) => (await ask('/', { ...SHOP, auth })).answer
  await world.apply(
    endpoints('web'),
    gateway(),
    basicAuth('staff', 'users'),
    httpRoute('shop', [to('web', '/', [extension('staff')])], { hostnames: [SHOP.host] }),
  )
  t.strictSame([await as('reader:first'), await said()], [500, ['False/Invalid']])
  t.fits((await world.admin('GET', '/admin/api/hosts')).json().items, [
    { health: 'failing', cause: { message: containing('The Secret users does not exist') } },
  ])

  await world.apply(secret('users', { auth: 'reader:{PLAIN}first' }))
  t.strictSame([await as('reader:first'), await said()], ['web', ['True/Accepted']])
  await world.apply(secret('users', { auth: 'reader:{PLAIN}second' }))
  t.strictSame([await as('reader:first'), await as('reader:second')], [401, 'web'])
  t.notMatch(
    JSON.stringify([await world.records(), world.logs]),
    /PLAIN/,
    'the file is in neither the table nor the log',
  )
  await isSilent(t)
})

t.test('a backend gets no plain text while its BackendTLSPolicy cannot be applied', async (t) => {
  const { world, ask, parents, isSilent } = await gatewayWorld(t)
  const validation = { hostname: 'api.test', caCertificateRefs: [{ group: '', kind: 'ConfigMap', name: 'ca' }] }
  const said = async (name) => summary((await world.get(BACKEND_TLS_POLICY, name)).status.ancestors[0])
  await world.apply(
    gateway(),
    httpRoute('shop', [to('web'), to('api', '/api')]),
    backendTls('secure', { name: 'api' }, validation),
    backendTls('astray', { name: 'web', sectionName: 'htps' }, validation),
  )
  await expectAnswers(t, ask, [
    ['/api', 500],
    ['/', 'web'],
  ])
  t.match(
    messageOf((await parents('shop'))[0], 'ResolvedRefs'),
    /default\/api .* BackendTLSPolicy default\/secure .* ConfigMap default\/ca does not exist/,
  )
  t.strictSame(await said('astray'), { Accepted: 'False/TargetNotFound' })

  await world.apply(authority('ca', await keyPair('api.test')))
  t.strictSame(
    [await said('secure'), (await ask('/api')).answer],
    [{ Accepted: 'True/Accepted', ResolvedRefs: 'True/ResolvedRefs' }, 503],
    'this backend does not speak TLS',
  )
  await isSilent(t)
  await world.delete(BACKEND_TLS_POLICY, 'secure')
  t.equal((await ask('/api')).answer, 'api')
})

t.test(
  'TCP and UDP listeners get their ports in the Service, and a route of the same name its own status',
  async (t) => {
    const { world, parents, isSilent } = await gatewayWorld(t, { nginx: false })
    const listeners = [
      HTTP,
      ...['TCP', 'UDP'].map((protocol) => ({ name: protocol.toLowerCase(), port: 53, protocol })),
    ]
    await world.apply(gateway('edge', { listeners }))
    await world.apply(
      httpRoute('same', [to('absent')]),
      route('TCPRoute', 'same', [{ backendRefs: [{ name: 'web', port: 80 }] }]),
    )
    t.strictSame(
      (await world.get(SERVICE, 'edge-nginx')).spec.ports.map(({ port, protocol }) => `${port}/${protocol}`),
      ['53/TCP', '53/UDP', '80/TCP'],
    )
    const entries = [...(await parents('same')), ...(await world.get(TCP_ROUTE, 'same')).status.parents]
    t.strictSame(
      entries.map((it) => summary(it).ResolvedRefs),
      ['False/BackendNotFound', 'True/ResolvedRefs'],
    )
    await isSilent(t)
  },
)
