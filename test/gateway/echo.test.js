import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import { connect as connectH2 } from 'node:http2'
import { connect } from 'node:tls'
import { buffer, json, text } from 'node:stream/consumers'
import { WebSocket } from 'ws'
import * as echo from '../../infra/sandbox/gateway/echo.ts'
import { DAY } from '../../lib/support/time.ts'
import { selfSigned } from '../../lib/support/x509.ts'
import t from '../support/tap.js'
import { send } from './client.js'

const host = '127.0.0.1'
const keyPair = (name) =>
  selfSigned({ subject: `CN=${name}`, names: [name], notBefore: 0, notAfter: Date.now() + DAY, authority: true })

async function start(t, starter, options) {
  const server = await starter(`${host}:0`, 'web', { namespace: 'shop', pod: 'web-1', ...options })
  t.teardown(() => echo.closeServer(server))
  return { host, port: server.address().port }
}

function overH2c(t, { port }, headers) {
  const session = connectH2(`http://${host}:${port}`).on('error', () => {})
  t.teardown(() => session.destroy())
  return session.request(headers).end()
}

t.test('the echo fails a request as often as it is told to', async (t) => {
  const door = await start(t, echo.startEcho)
  const flaky = async () => (await send(door, '/?uuid=a&succeedAfter=2&responseCode=503')).answer
  t.strictSame([await flaky(), await flaky(), await flaky()], [503, 503, 'web'])
  await t.rejects(send(door, '/?uuid=b&succeedAfter=1'), { code: 'ECONNRESET' })
})

t.test('it reports the server name and a client certificate that it trusts', async (t) => {
  const [server, client, stranger] = await Promise.all(['web', 'client', 'stranger'].map(keyPair))
  const door = await start(t, echo.startEcho, { tls: { ...server, ca: client.cert } })
  const { seen } = await send(door, '/', { sni: 'web', ...client })
  t.fits(seen.tls, { serverName: 'web', peerCertificates: [`${client.cert.trim()}\n`] })
  t.strictSame((await send(door, '/', { sni: 'web' })).seen.tls.peerCertificates, [])
  await t.rejects(send(door, '/', { sni: 'web', ...stranger }))
})

t.test('it speaks h2c and WebSocket', async (t) => {
  const request = overH2c(t, await start(t, echo.startEcho, { h2c: true }), { ':authority': 'example.com' })
  t.fits(await json(request), { proto: 'HTTP/2.0', host: 'example.com', namespace: 'shop', pod: 'web-1' })

  const socket = new WebSocket(`ws://${host}:${(await start(t, echo.startEcho)).port}/ws`)
  await once(socket, 'open')
  socket.send('hello')
  t.equal(String((await once(socket, 'message'))[0]), 'hello')
  socket.close()
})

t.test('it speaks gRPC', async (t) => {
  const door = await start(t, echo.startGrpcEcho)
  async function call(method) {
    const request = overH2c(t, door, { ':method': 'POST', ':path': `/${echo.GRPC_ECHO_SERVICE}/${method}` })
    const [[trailers], body] = await Promise.all([once(request, 'trailers'), buffer(request)])
    return [trailers['grpc-status'], body.includes('web-1')]
  }
  t.strictSame(await call('Echo'), ['0', true])
  t.strictSame(await call('EchoThree'), ['12', false])
})

t.test('it speaks TLS over TCP, and UDP', async (t) => {
  const tls = await keyPair('web')
  const connection = connect({ ...(await start(t, echo.startTcpEcho, { tls })), servername: 'web', ca: tls.cert })
  const [greeting, pong, who] = (await text(connection.end('PING\nTEST\n'))).split('\n')
  t.strictSame([greeting, pong], [echo.TCP_GREETING, 'PONG'])
  t.fits(JSON.parse(who), { service: 'web', isTLS: true, tls: { serverName: 'web' } })

  const [server, client] = [await echo.startUdpEcho(`${host}:0`, 'dns'), createSocket('udp4').bind(0, host)]
  t.teardown(() => [server, client].forEach((socket) => socket.close()))
  client.send('hello', server.address().port, host)
  t.strictSame(JSON.parse((await once(client, 'message'))[0]), { service: 'dns', request: 'hello' })
})
