import { once } from 'node:events'
import { get } from 'node:http'
import { createServer } from 'node:https'
import { text } from 'node:stream/consumers'
import { request } from 'undici'
import { SECRET } from '../../lib/kube/kinds.ts'
import { namespace, secret } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { agent, AGENT, keyPair, ngrokWorld, tlsSecret } from './setup.js'

const [server, cart, billing, stranger] = await Promise.all(['api.default', 'cart', 'billing', 'stranger'].map(keyPair))

const presenting = (spec) =>
  agent('shop', { upstream: { url: 'https://api.default:8443' }, clientCertificateRefs: [{ name: 'client' }], ...spec })

/** An upstream that admits only cart and billing, and answers with what it saw. */
async function mutualTlsServer(t) {
  const options = { ...server, ca: [cart.cert, billing.cert], requestCert: true, rejectUnauthorized: true }
  const upstream = createServer(options, async (incoming, response) => {
    const { socket, url, headers } = incoming
    const seen = { client: socket.getPeerCertificate().subject.CN, sni: socket.servername, url, host: headers.host }
    response.end(JSON.stringify({ ...seen, custom: headers.x_custom, bytes: (await text(incoming)).length }))
  })
  upstream.on('upgrade', (_incoming, socket) => {
    socket.end('HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n')
  })
  await once(upstream.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => upstream.close().closeAllConnections())
  return `127.0.0.1:${upstream.address().port}`
}

t.test('real nginx presents the client certificate to an upstream that demands one', async (t) => {
  const { world, runner, condition, deployments } = await ngrokWorld(t)
  const address = await mutualTlsServer(t)
  runner.locate = (host, port) => (`${host}:${port}` === 'api.default:8443' ? address : 'nowhere')
  /** Sends what the agent would, to where the agent would. */
  const forward = async (path, options) => {
    const { statusCode, body } = await request([...runner.running][0].upstream + path, { reset: true, ...options })
    return statusCode === 200 ? body.json() : body.dump().then(() => statusCode)
  }

  await world.apply(tlsSecret('client', cart), presenting())
  t.fits(await condition(AGENT, 'shop'), { status: 'True' })
  const sent = { method: 'POST', headers: { host: 'shop.ngrok.app', x_custom: 'kept' }, body: 'x'.repeat(2_000_000) }
  t.strictSame(await forward('/a%2Fb//c?d=e', sent), {
    ...{ client: 'cart', sni: 'api.default', url: '/a%2Fb//c?d=e' },
    ...{ host: 'shop.ngrok.app', custom: 'kept', bytes: 2_000_000 },
  })
  const upgrading = get([...runner.running][0].upstream, { headers: { connection: 'upgrade', upgrade: 'websocket' } })
  const [{ statusCode }, socket] = await once(upgrading, 'upgrade')
  socket.destroy()
  t.equal(statusCode, 101, 'WebSockets pass')

  const { volumes } = (await deployments())[0].spec.template.spec
  const visible = volumes.find(({ name }) => name === 'sidecar').secret.items.map(({ key }) => key)
  t.strictSame(visible, ['nginx.conf', 'client.crt', 'client.key'], 'the sidecar is not given the authtoken')

  await world.apply(tlsSecret('client', billing))
  t.fits(await forward('/'), { client: 'billing' }, 'a renewed certificate is picked up')

  await world.apply(tlsSecret('client', { cert: cart.cert, key: billing.key }))
  const message = /spec\.clientCertificateRefs\[0\]: in the Secret default\/client, tls\.key is not the key of tls\.crt/
  t.fits(await condition(AGENT, 'shop'), { status: 'False', reason: 'ConfigurationError', message })
  await world.delete(SECRET, 'client')
  t.fits(await world.events('shop', 'SecretNotFound'), [{ message: containing('default/client does not exist') }])
  t.fits(await forward('/'), { client: 'billing' }, 'the version that was serving keeps serving')

  await world.apply(tlsSecret('client', stranger))
  t.equal(await forward('/'), 502, 'the upstream does check')
  t.notMatch(JSON.stringify([await world.records(), world.logs, await world.events('shop')]), 'PRIVATE KEY')
})

t.test('a Secret in another namespace is read only if the configuration allows it', async (t) => {
  const { world, runner, condition, configure } = await ngrokWorld(t)
  runner.locate = () => '127.0.0.1:1'
  await world.apply(namespace('pki'), tlsSecret('pki/client', cart))
  await world.apply(presenting({ clientCertificateRefs: [{ name: 'client', namespace: 'pki' }] }))
  t.fits(await condition(AGENT, 'shop'), {
    reason: 'ConfigurationError',
    message: containing('ngrok.sharedSecretNamespaces'),
  })
  t.notMatch(JSON.stringify(world.calls), 'namespaces/pki/secrets')

  await configure({ sharedSecretNamespaces: ['pki'] })
  await world.resync()
  t.fits(await condition(AGENT, 'shop'), { status: 'True' })
})

t.test('what the agent and its sidecar cannot do is a ConfigurationError that says so', async (t) => {
  const { world, condition, deployments } = await ngrokWorld(t, { agents: false })
  await world.apply(tlsSecret('client', cart), secret('callers', { 'ca.crt': billing.cert }))
  const url = 'https://api.default'
  const terminating = (mutualTLS) => ({
    url: 'tls://shop.ngrok.app',
    tlsTermination: { serverCertificateRef: { name: 'client' }, mutualTLS },
  })
  const cases = [
    [presenting({ clientCertificateRefs: [{ name: 'client' }, { name: 'client' }] }), 'several client certificates'],
    [presenting({ upstream: { url, protocol: 'http2' } }), 'not supported with spec.upstream.protocol http2'],
    [
      presenting({ upstream: { url, proxyProtocolVersion: '1' } }),
      'not supported with spec.upstream.proxyProtocolVersion',
    ],
    [
      presenting({ upstream: { url: 'tls://api.default' } }),
      'only from an HTTP or HTTPS endpoint to an https:// upstream',
    ],
    [agent('shop', { ...terminating(), url: 'https://shop.ngrok.app' }), 'spec.tlsTermination needs a tls:// URL'],
    [
      agent('shop', terminating({ clientCAsRef: { name: 'callers' }, mode: 'request' })),
      'mode: request is not supported',
    ],
    [
      agent('shop', terminating({ clientCAsRef: { name: 'client' } })),
      'clientCAsRef: the Secret default/client has no PEM certificate in ca.crt',
    ],
  ]
  for (const [manifest, message] of cases) {
    await world.apply(manifest)
    t.fits(await condition(AGENT, 'shop', 'EndpointCreated'), {
      status: 'False',
      reason: 'ConfigurationError',
      message: containing(message),
    })
  }
  t.strictSame(await deployments(), [])
})

t.test('a client certificate for an upstream without TLS is unused, and says so', async (t) => {
  const { world, condition, entry, reasons } = await ngrokWorld(t)
  await world.apply(tlsSecret('client', cart), presenting({ upstream: { url: 'http://api.default' } }))
  t.fits([await condition(AGENT, 'shop'), entry().upstream], [{ status: 'True' }, { url: 'http://api.default' }])
  t.ok((await reasons('shop')).includes('ClientCertificateUnused'))
})

t.test('tlsTermination reaches the agent, and follows its Secrets', async (t) => {
  const { world, condition, entry } = await ngrokWorld(t)
  const tlsTermination = { serverCertificateRef: { name: 'server' }, mutualTLS: { clientCAsRef: { name: 'callers' } } }
  await world.apply(tlsSecret('server', server), secret('callers', { 'ca.crt': cart.cert }))
  await world.apply(
    agent('shop', { url: 'tls://shop.ngrok.app', upstream: { url: 'tcp://db.default:5432' }, tlsTermination }),
  )
  await world.apply(secret('callers', { 'ca.crt': cart.cert + billing.cert }))
  t.fits(await condition(AGENT, 'shop'), { status: 'True' })
  t.strictSame(entry().agent_tls_termination, {
    mutual_tls_certificate_authorities: [cart.cert + billing.cert],
    server_certificate: server.cert,
    server_private_key: server.key,
  })
})
