import { originOf } from '../../lib/controllers/cloudflare-tunnel/annotations.ts'
import { annotated } from './setup.js'
import t from '../support/tap.js'

const requestFor = (values) => originOf(annotated(values)).originRequest

t.test('each annotation sets its field', async (t) => {
  const values = {
    ...{
      'backend-protocol': 'https',
      'http-host-header': 'inner',
      'origin-server-name': 'sni',
      'connect-timeout': '1m30s',
    },
    ...{ 'tls-timeout': '5s', 'tcp-keepalive': '1.5m', 'keepalive-timeout': '2000ms', 'keepalive-connections': '0' },
    ...{ 'no-happy-eyeballs': 'true', 'disable-chunked-encoding': 'false', 'http2-origin': 'true' },
  }
  t.strictSame(requestFor(values), {
    ...{
      httpHostHeader: 'inner',
      originServerName: 'sni',
      connectTimeout: 90,
      tlsTimeout: 5,
      tcpKeepAlive: 90,
      keepAliveTimeout: 2,
    },
    ...{
      keepAliveConnections: 0,
      noHappyEyeballs: true,
      disableChunkedEncoding: false,
      http2Origin: true,
      noTLSVerify: true,
    },
  })
})

t.test('verification and the server name apply to https only', async (t) => {
  t.equal(requestFor({}), undefined)
  t.equal(requestFor({ 'proxy-ssl-verify': 'on', 'origin-server-name': 'sni' }), undefined)
  t.strictSame(requestFor({ 'backend-protocol': 'HTTPS', 'proxy-ssl-verify': 'on' }), { noTLSVerify: false })
  t.strictSame(requestFor({ 'backend-protocol': 'https', 'no-tls-verify': 'false' }), { noTLSVerify: false })
  t.strictSame(requestFor({ 'no-tls-verify': 'true' }), { noTLSVerify: true })
})

t.test('a bad value is named', async (t) => {
  const bad = [
    ['connect-timeout', '30'],
    ['connect-timeout', '0s'],
    ['tls-timeout', '1500ms'],
    ['keepalive-connections', '-1'],
    ['no-happy-eyeballs', 'True'],
    ['proxy-ssl-verify', 'constructor'],
    ['backend-protocol', 'http://elsewhere/'],
    ['http-host-header', 'a\r\nX: y'],
    ['disable-dns-management', 'yes'],
    ['http2-origin', 'true'],
  ]
  for (const [name, value] of bad)
    t.throws(() => requestFor({ [name]: value }), new RegExp(name), `${name}: ${JSON.stringify(value)}`)
  t.throws(() => requestFor({ 'no-tls-verify': 'true', 'proxy-ssl-verify': 'off' }), /cannot both be set/)
})
