// From a Gateway to HTTPS that a client trusts: Pebble validates for real, and nginx serves.
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as pause } from 'node:timers/promises'
import { until } from '../../infra/sandbox/processes.ts'
import { SECRET } from '../../lib/kube/kinds.ts'
import { secretData } from '../../lib/kube/objects.ts'
import { GATEWAY } from '../../lib/routes/gateway-api/kinds.ts'
import { DAY } from '../../lib/support/time.ts'
import { begin, replyTo } from '../gateway/client.js'
import { HTTP, httpRoute, https, keyPair, tlsSecret, to } from '../gateway/manifests.js'
import { gatewayWorld } from '../gateway/setup.js'
import { endpoints, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { acmeGateway, acmeWorld, lookingAtSecrets, startProviders } from './setup.js'

const listener = (name, hostname, secret = 'tls') => https(name, secret, { hostname })

t.test('a Gateway serves a certificate that the authority issued, and a renewal fails no request', async (t) => {
  const { clock, authority, acme, challenges } = await startProviders(t)
  const { world, door, isSilent } = await gatewayWorld(t, { clock })
  const file = join(world.cluster.plane.directory, 'acme.pem')
  await writeFile(file, acme.accountKey)
  const certificates = { acme: { ...acme, accountKey: { file: './acme.pem' } } }
  await world.reconfigure({ sections: { nginxGateway: {}, certificates } })
  const { finish, jump, host, healths, namesIn, serialIn, secrets, messages } = lookingAtSecrets(world)

  const hostnames = ['example.com', 'shop.example.com']
  await world.apply(
    endpoints('web'),
    acmeGateway([HTTP, listener('apex', 'example.com'), listener('below', '*.example.com')]),
    httpRoute('shop', [to('web')], { hostnames }),
  )
  await world.advance(5000)
  t.fits(challenges(), Array(2).fill({ name: '_acme-challenge.example.com' }), 'the apex and the wildcard share a name')
  const waiting = {
    health: 'waiting',
    cause: { message: /not been issued yet: its challenge records are being published/ },
  }
  t.fits(await host('example.com'), waiting)
  t.fits(await host('shop.example.com'), { health: 'waiting' })

  await finish()
  t.strictSame([await namesIn('tls'), challenges(), authority.issued], [['*.example.com', 'example.com'], [], 1])
  t.notOk((await secrets()).includes('tls-acme-key'), 'the key is in the TLS Secret alone')
  t.fits(await messages('edge', 'Issued'), [/is in the Secret tls, valid until/])

  /** A new connection, verified against Pebble's root. Returns the serial number of the certificate. */
  async function visit(sni) {
    const verified = { sni, host: sni, ca: authority.pebble.root, rejectUnauthorized: true }
    const request = begin(door('edge', 443), '/', verified)
    let serial
    request.once('response', ({ socket }) => (serial = socket.getPeerCertificate().serialNumber))
    const { answer } = await replyTo(request.end())
    if (answer !== 'web') throw new Error(`${sni} was answered by ${answer}`)
    return serial
  }
  const first = await serialIn('tls')
  t.strictSame(await Promise.all(hostnames.map(visit)), [first, first])
  await world.resync()
  t.strictSame(await healths(), { '*.example.com': 'ready', 'example.com': 'ready', 'shop.example.com': 'ready' })
  await isSilent(t)

  await jump(58 * DAY)
  t.equal(authority.orders.length, 1, 'nothing is ordered while more than a third of the lifetime is left')

  const [served, failures] = [new Set(), []]
  let isOver = false
  const clients = hostnames.map(async (name) => {
    for (; !isOver; await pause(5))
      await visit(name).then(
        (serial) => served.add(serial),
        (error) => failures.push(error.message),
      )
  })
  t.teardown(() => void (isOver = true))
  await until('the first certificate to be served', () => served.has(first))
  await jump(4 * DAY)
  await finish()
  const second = await serialIn('tls')
  await until('the second certificate to be served', () => served.has(second))
  isOver = true
  await Promise.all(clients)
  t.strictSame([[...served], failures, authority.issued, challenges()], [[first, second], [], 2, []])
})

t.test('each Secret gets the hostnames of the listeners that name it, in all Gateways', async (t) => {
  const { world, issue, namesIn, secrets, messages, host, pairIn } = await acmeWorld(t, { gateways: true })
  const bought = await keyPair('bought.example.com')
  const elsewhere = {
    hostname: 'far.example.com',
    tls: { certificateRefs: [{ name: 'far', namespace: 'kube-public' }] },
  }
  await issue(
    tlsSecret('bought', bought),
    acmeGateway([
      listener('shop', 'shop.example.com'),
      listener('api', 'api.example.com', 'api'),
      listener('other', 'shop.example.org', 'api'),
      listener('bought', 'bought.example.com', 'bought'),
      https('any', 'fallback'),
      https('far', 'far', elsewhere),
    ]),
    acmeGateway([listener('blog', 'blog.example.com')], { name: 'second' }),
    acmeGateway([listener('quiet', 'quiet.example.com', 'quiet')], { name: 'third', annotations: {} }),
  )
  t.strictSame(
    (await secrets()).filter((name) => !name.includes('nginx')),
    ['api', 'bought', 'tls'],
  )
  t.strictSame(
    [await namesIn('tls'), await namesIn('api')],
    [['blog.example.com', 'shop.example.com'], ['api.example.com']],
  )
  t.strictSame(await pairIn('bought'), bought)
  t.fits(await messages('edge', 'SecretNotOurs'), [/default\/bought was not made by Gatehouse/])
  t.fits((await messages('edge', 'ListenerSkipped')).sort(), [
    /any: it has no hostname/,
    /far: its Secret far is in another namespace/,
  ])
  t.fits(await host('shop.example.org'), {
    health: 'failing',
    cause: { code: 'DomainNotAllowed', message: /certificates\.acme\.domains/ },
  })
  t.strictSame((await world.counting(() => world.resync())).writes, [])
})

t.test('a Secret stays while a Gateway serves it, and is soft-deleted after that', async (t) => {
  const { world, issue, jump, serialIn, messages, authority, types } = await acmeWorld(t, { gateways: true })
  const listeners = [listener('shop', 'shop.example.com')]
  await issue(acmeGateway(listeners))
  const serial = await serialIn('tls')

  await world.apply(acmeGateway(listeners, { annotations: { 'gatehouse.dev/certificate-provder': 'acme' } }))
  await jump(2 * DAY)
  t.equal(await serialIn('tls'), serial)
  t.fits(await messages('edge', 'AnnotationIgnored'), [/did you mean "gatehouse.dev\/certificate-provider"/])
  t.fits(await messages('edge', 'CertificateNotRenewed'), [/Secret tls is no longer renewed, and expires at/])

  await world.delete(GATEWAY, 'edge')
  t.fits(await world.records('acme-certificate'), [{ state: 'soft-deleted' }])
  await issue(acmeGateway(listeners))
  t.strictSame([await serialIn('tls'), authority.orders.length], [serial, 1], 'it is revived with no order')

  await world.delete(GATEWAY, 'edge')
  await jump(DAY + 1000)
  t.strictSame([await serialIn('tls'), await types()], [undefined, []])
})

t.test('explain says why a Gateway has no certificate, and a damaged Secret is filled again', async (t) => {
  const { world, issue, jump, finish, admin, authority, host, healths, namesIn } = await acmeWorld(t, {
    gateways: true,
  })
  authority.faults.push({ match: /order-plz/, status: 403, problem: 'caa', times: 1 })
  await issue(
    acmeGateway([listener('shop', 'shop.example.com')]),
    endpoints('web'),
    service('web'),
    httpRoute('shop', [to('web')]),
  )
  const [{ healthy, diagnosis }] = (await admin.get('explain', { subject: 'Gateway/default/edge' })).items
  t.equal(healthy, false)
  t.match(diagnosis.join('\n'), /answered newOrder with 403: injected \(caa\)\. The next attempt is at/)
  t.strictSame(await healths(), { 'shop.example.com': 'failing' })

  await jump(10_000)
  await finish()
  await world.patch(SECRET, 'tls', { data: secretData({ 'tls.key': 'damaged' }) })
  await finish()
  t.strictSame([await namesIn('tls'), authority.issued], [['shop.example.com'], 2])
  const { chain } = await host('shop.example.com')
  t.fits(
    chain.filter(({ stage }) => stage === 'certificate'),
    [{ name: 'default/tls', health: 'ready' }],
  )
})
