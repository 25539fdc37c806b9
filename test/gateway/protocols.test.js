// Everything that is not plain HTTP/1.1, on either side of nginx.
import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import { connect as connectH2 } from 'node:http2'
import { connect } from 'node:net'
import { createInterface } from 'node:readline'
import { buffer } from 'node:stream/consumers'
import { connect as connectTls } from 'node:tls'
import { GRPC_ECHO_SERVICE, startGrpcEcho, startTcpEcho, startUdpEcho } from '../../infra/sandbox/gateway/echo.ts'
import { nginxProgram } from '../../infra/sandbox/nginx-program.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { service } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { expectAnswers } from './client.js'
import { authority, backendTls, filter, HTTP, httpRoute, https, keyPair, route, tlsSecret, to } from './manifests.js'
import { serving, startBackends } from './standalone.js'

const backends = await startBackends(t)
const [site, backend, client, stranger] = await Promise.all(
  ['example.com', 'backend.test', 'client', 'stranger'].map((name) => keyPair(name)),
)
const secrets = [
  tlsSecret('site', site),
  tlsSecret('client', client),
  authority('backend-ca', backend),
  authority('client-ca', client),
]
const forwards = (...backendRefs) => [
  { backendRefs: backendRefs.map((ref) => ({ port: 80, ...(ref.name ? ref : { name: ref }) })) },
]
const skip = !(await nginxProgram()).routesTls && "this nginx lacks ssl_preread, which Debian's build has"

/** Who answers a connection, or `closed`. */
async function whoAnswers(connection) {
  const lines = createInterface(connection.on('error', () => {}))
  connection.on('close', () => lines.close()).write('TEST\n')
  try {
    for await (const line of lines) if (line.startsWith('{')) return JSON.parse(line)
  } catch {
    // A reset is a refusal too.
  } finally {
    connection.destroy()
  }
  return { service: 'closed' }
}

t.test('a backend whose port says h2c is spoken to in HTTP/2', async (t) => {
  await backends.add('h2c', { h2c: true, port: { appProtocol: 'kubernetes.io/h2c' } })
  const { ask } = await serving(t, backends, [httpRoute('a', [to('h2c')])])
  t.fits((await ask('/a%20b?c', { method: 'POST', body: 'xyz' })).seen, {
    proto: 'HTTP/2.0',
    path: '/a%20b?c',
    host: 'example.com',
    bytes: 3,
  })
})

t.test('gRPC calls go by service, method and header', async (t) => {
  for (const name of ['g1', 'g2', 'g3']) await backends.add(name, { start: startGrpcEcho, pod: `pod-${name}` })
  const rule = (name, match, filters) => ({ matches: [match], filters, backendRefs: [{ name, port: 80 }] })
  const { door } = await serving(t, backends, [
    route('GRPCRoute', 'calls', [
      rule('g1', { method: { service: GRPC_ECHO_SERVICE } }, [
        filter('RequestHeaderModifier', { set: [{ name: 'X-Set', value: 'by-the-route' }] }),
      ]),
      rule('g2', { method: { service: GRPC_ECHO_SERVICE, method: 'EchoTwo' } }),
      rule('g3', {
        method: { type: 'RegularExpression', method: '^E.ho$' },
        headers: [{ name: 'version', value: '3' }],
      }),
      rule('absent', { method: { method: 'Echo' } }),
    ]),
  ])
  const session = connectH2(`http://${door(80).host}:${door(80).port}`)
  t.teardown(() => session.destroy())
  async function call(path, headers) {
    const request = session
      .request({ ':method': 'POST', ':path': path, 'content-type': 'application/grpc', ...headers })
      .end()
    const [[response], body] = await Promise.all([once(request, 'response'), buffer(request)])
    return { answer: /pod-(g\d)/.exec(body)?.[1] ?? response[':status'], body: String(body) }
  }
  await expectAnswers(t, call, [
    [`/${GRPC_ECHO_SERVICE}/Echo`, 'g1'],
    [`/${GRPC_ECHO_SERVICE}/EchoTwo`, 'g2'],
    [`/${GRPC_ECHO_SERVICE}/Echo`, 'g3', { version: '3' }],
    ['/other.Service/Echo', 503],
    ['/other.Service/EchoTwo', 404],
  ])
  t.fits((await call(`/${GRPC_ECHO_SERVICE}/Echo`)).body, containing('by-the-route'))
})

t.test('a BackendTLSPolicy verifies its backend, and the Gateway shows its own certificate', async (t) => {
  for (const name of ['good', 'misnamed', 'untrusted', 'uri'])
    await backends.add(name, { tls: { ...backend, ca: client.cert } })
  await backends.add('unsaid', { port: { appProtocol: 'https' } })
  const trusting = (name, hostname = 'backend.test') => ({
    hostname,
    caCertificateRefs: [{ group: '', kind: 'ConfigMap', name }],
  })
  const objects = [
    backendTls('good', { name: 'good', sectionName: 'main' }, trusting('backend-ca')),
    backendTls('whole', { name: 'good' }, trusting('client-ca')),
    backendTls('misnamed', { name: 'misnamed' }, trusting('backend-ca', 'other.test')),
    backendTls('untrusted', { name: 'untrusted' }, trusting('client-ca')),
    backendTls(
      'uri',
      { name: 'uri' },
      { ...trusting('backend-ca'), subjectAltNames: [{ type: 'URI', uri: 'spiffe://a' }] },
    ),
    backendTls('missing', { name: 'v1' }, trusting('absent')),
    httpRoute(
      'a',
      ['good', 'misnamed', 'untrusted', 'uri', 'v1', 'unsaid'].map((name) => to(name, `/${name}`)),
    ),
  ]
  const showing = (name) => ({ secrets, spec: { tls: { backend: { clientCertificateRef: { name } } } } })
  const { ask, problemOf } = await serving(t, backends, objects, showing('client'))
  t.fits((await ask('/good')).seen.tls, {
    serverName: 'backend.test',
    peerCertificates: [containing(client.cert.trim())],
  })
  await expectAnswers(t, ask, [
    ['/misnamed', 503],
    ['/untrusted', 503],
    ['/uri', 500],
    ['/v1', 500],
    ['/unsaid', 500],
  ])
  t.strictSame(
    ['good', 'uri', 'missing'].map((name) => problemOf(name)?.reason),
    [undefined, 'Invalid', 'NoValidCACertificate'],
  )

  const without = await serving(t, backends, objects, showing('absent'))
  t.equal((await without.ask('/good')).answer, 500, 'it does not go on without its certificate')
})

t.test('clients are checked port by port', async (t) => {
  const validation = (name, mode) => ({ validation: { caCertificateRefs: [{ name }], mode } })
  const perPort = [
    { port: 8443, tls: validation('client-ca', 'AllowInsecureFallback') },
    { port: 9443, tls: {} },
    { port: 7443, tls: validation('absent') },
  ]
  const { ask, listeners } = await serving(t, backends, [httpRoute('a', [to('v1')])], {
    listeners: [...[443, 8443, 9443, 7443].map((port) => https(`p${port}`, 'site', { port })), HTTP],
    ...{ secrets, spec: { tls: { frontend: { default: validation('client-ca'), perPort } } } },
  })
  const answers = (port) =>
    Promise.all(
      [client, stranger, {}].map((pair) =>
        ask('/', { sni: 'example.com', port, ...pair }).then(
          ({ answer }) => answer,
          () => 'closed',
        ),
      ),
    )
  t.strictSame(await answers(443), ['v1', 'closed', 'closed'])
  t.strictSame(await answers(8443), ['v1', 'v1', 'v1'])
  t.strictSame(await answers(9443), ['v1', 'v1', 'v1'])
  t.strictSame(await answers(7443), ['closed', 'closed', 'closed'])
  t.strictSame([listeners[3].closed.reason, (await ask('/')).answer], ['NoValidCACertificate', 'v1'])
})

t.test('TCP and UDP listeners pass everything to their oldest route', async (t) => {
  for (const name of ['t1', 't2']) await backends.add(name, { start: startTcpEcho })
  await backends.add('u1', { start: startUdpEcho, port: { protocol: 'UDP' } })
  const on = (sectionName) => ({ parentRefs: [{ name: 'edge', sectionName }] })
  const listener = (name, port, protocol = 'TCP') => ({ name, port, protocol })
  const { door, routeOf } = await serving(
    t,
    backends,
    [
      route('TCPRoute', 'older', forwards('t1'), on('one')),
      route('TCPRoute', 'newer', forwards('t2'), on('one')),
      route('TCPRoute', 'split', forwards('t1', 't2', 'absent', { name: 'v1', weight: 0 }), on('split')),
      route('UDPRoute', 'datagrams', forwards('u1'), on('udp')),
      route('UDPRoute', 'wrong', forwards('t1'), on('udp')),
    ],
    { listeners: [listener('one', 53), listener('udp', 53, 'UDP'), listener('split', 54), listener('idle', 55)] },
  )
  const who = async (port) => (await whoAnswers(connect(door(port)))).service
  t.strictSame([await who(53), await who(55)], ['t1', 'closed'])
  const shared = new Set()
  for (let i = 0; i < 60; i++) shared.add(await who(54))
  t.strictSame([...shared].sort(), ['closed', 't1', 't2'])

  const socket = createSocket('udp4').bind(0, '127.0.0.1')
  t.teardown(() => socket.close())
  socket.send('hello', door(53).port, door(53).host)
  t.fits(JSON.parse((await once(socket, 'message'))[0]), { service: 'u1', request: 'hello' })
  t.fits(routeOf('wrong').unresolved, [{ message: containing('has no UDP port 80') }])
})

t.test('a UDP listener answers thousands of clients that have each sent one datagram', async (t) => {
  await backends.add('resolver', { start: startUdpEcho, port: { protocol: 'UDP' } })
  const listeners = [{ name: 'udp', port: 53, protocol: 'UDP' }]
  const { door } = await serving(t, backends, [route('UDPRoute', 'dns', forwards('resolver'))], { listeners })
  const isAnswered = async () => {
    const socket = createSocket('udp4').bind(0, '127.0.0.1')
    socket.send('hello', door(53).port, door(53).host)
    const [reply] = await once(socket, 'message', { signal: AbortSignal.timeout(10_000) }).catch(() => [])
    socket.close()
    return !!reply
  }
  let answered = 0
  while (answered < 2000 && (await isAnswered())) answered++
  t.equal(answered, 2000)
})

t.test('one port passes TLS through, terminates it, and serves HTTPS, by name', { skip }, async (t) => {
  await backends.add('sealed', { start: startTcpEcho, tls: backend })
  await backends.add('opened', { start: startTcpEcho })
  const tls = (name, hostname, more) => ({ name, hostname, port: 443, protocol: 'TLS', tls: more })
  const { door, ask } = await serving(
    t,
    backends,
    [
      route('TLSRoute', 'through', forwards('sealed'), {
        parentRefs: [{ name: 'edge', sectionName: 'pass' }],
        hostnames: ['a.test', 'idle.inner.test'],
      }),
      route('TLSRoute', 'ended', forwards('opened'), {
        parentRefs: [{ name: 'edge', sectionName: 'end' }],
        hostnames: ['db.inner.test'],
      }),
      httpRoute('web', [to('v1'), to(undefined, '/moved', [filter('RequestRedirect', { hostname: 'b.test' })])]),
    ],
    {
      secrets,
      listeners: [
        tls('pass', '*.test', { mode: 'Passthrough' }),
        tls('end', '*.inner.test', { certificateRefs: [{ name: 'site' }] }),
        https('web', 'site', { hostname: 'example.com' }),
      ],
    },
  )
  const who = (servername) => whoAnswers(connectTls({ ...door(443), servername, rejectUnauthorized: false }))
  t.fits(await who('a.test'), { service: 'sealed', isTLS: true, tls: { serverName: 'a.test' } })
  t.fits(await who('db.inner.test'), { service: 'opened', isTLS: false })
  for (const name of ['b.test', 'idle.inner.test', 'other.org']) t.equal((await who(name)).service, 'closed', name)
  t.fits((await ask('/', { sni: 'example.com' })).seen, { service: 'v1', headers: { 'x-forwarded-port': '443' } })
  t.equal((await ask('/moved', { sni: 'example.com' })).headers.location, 'https://b.test/moved')
})

/** Answers every question for an IPv4 address with 127.0.0.1. */
async function startResolver(t) {
  const server = createSocket('udp4', (question, { address, port }) => {
    const record = [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, 127, 0, 0, 1]
    const head = [question[0], question[1], 0x81, 0x80, 0, 1, 0, 1, 0, 0, 0, 0]
    server.send(Buffer.from([...head, ...question.subarray(12), ...record]), port, address)
  })
  await once(server.bind(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close())
  return `127.0.0.1:${server.address().port}`
}

t.test('an ExternalName needs the setting and a resolver', async (t) => {
  const [{ port }, resolver] = [(await backends.add('outside')).address(), await startResolver(t)]
  const objects = [
    service('partner', { type: 'ExternalName', externalName: 'api.partner.test.' }),
    httpRoute('a', [{ backendRefs: [{ name: 'partner', port }] }]),
  ]
  const proxy = { dnsResolver: { addresses: [{ type: 'IPAddress', value: '10.96.0.10' }], disableIPv6: true } }
  const settings = { externalNames: true }
  const given = (options) => serving(t, { services: [], locate: () => resolver }, objects, options)
  for (const [options, lacking] of [
    [{ proxy }, 'nginxGateway.externalNames'],
    [{ settings }, 'dnsResolver.addresses'],
  ]) {
    const { ask, routeOf } = await given(options)
    t.fits([(await ask('/')).answer, routeOf('a').unresolved], [500, [{ message: containing(lacking) }]])
  }
  const { ask } = await given({ proxy, settings })
  t.fits(await until('the name to be looked up', async () => (await ask('/')).seen), {
    service: 'outside',
    host: 'api.partner.test',
  })
})
