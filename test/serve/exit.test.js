// However `serve` fails, it says why in one line and ends.
import { PutItemCommand } from '@aws-sdk/client-dynamodb'
import { once } from 'node:events'
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises'
import { createConnection, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { until } from '../../infra/sandbox/processes.ts'
import { connect } from '../../lib/state/connect.ts'
import { openStore } from '../../lib/state/embedded.ts'
import t from '../support/tap.js'
import { gatehouse } from './command.js'

const root = await mkdtemp(join(tmpdir(), 'gatehouse-test-'))
t.teardown(() => rm(root, { recursive: true }))

async function serve(t, config, options) {
  const directory = await mkdtemp(join(root, 'serve-'))
  const file = join(directory, 'gatehouse.yaml')
  await writeFile(file, JSON.stringify({ listen: { port: 0 }, clusters: {}, ...config }))
  const store = async () => JSON.parse(await readFile(join(directory, 'data/server.json'), 'utf8'))
  return { ...gatehouse(t, ['serve', '--config', file], options), store }
}

async function failsWith(t, { ended }, message) {
  const { code, stderr } = await ended
  t.fits({ code, stderr }, { code: 1, stderr: new RegExp(`^gatehouse: .*${message.source}.*\n$`) })
}

/** Sends the head of a request, and waits until the server asks for the body. */
async function halfRequest(t, origin, path, headers = '') {
  const socket = createConnection(new URL(origin).port, '127.0.0.1').on('error', () => {})
  t.teardown(() => socket.destroy())
  socket.write(`POST ${path} HTTP/1.1\r\nhost: a\r\n${headers}expect: 100-continue\r\ncontent-length: 99\r\n\r\n`)
  await once(socket, 'data')
  return socket
}

t.test('a start that fails', async (t) => {
  const taken = createServer()
  await once(taken.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => taken.close())
  await writeFile(join(root, 'file'), 'no PEM')
  // The table opens, and then its address cannot be written down: as in a read-only directory, but for root too.
  await mkdir(join(root, 'unwritable/server.json'), { recursive: true })
  const tls = (file) => ({ listen: { port: 0, tls: { certFile: file, keyFile: file } } })
  const cases = [
    [{ listen: { port: taken.address().port } }, /Cannot listen on 127.0.0.1, port \d+: .*EADDRINUSE/],
    [tls('missing'), /listen.tls.certFile cannot be read: ENOENT/],
    [tls('../file'), /listen.tls: expected a certificate and its key/],
    [{ state: { directory: '../unwritable' } }, /The state directory .* cannot be opened: EISDIR/],
  ]
  await Promise.all(cases.map(async ([config, message]) => failsWith(t, await serve(t, config), message)))
})

t.test('a store that is damaged, or is held by a process that does not answer, says so', async (t) => {
  const directory = join(root, 'held')
  const store = await openStore(directory)
  await rm(join(directory, 'server.json'))
  await t.rejects(openStore(directory), /another process has it open/)
  await store.close()
  await writeFile(join(directory, 'table/CURRENT'), 'damaged')
  await t.rejects(openStore(directory), /Corruption/)
})

t.test('a full disk', async (t) => {
  const running = await serve(t, {}, { limit: 'ulimit -f 512' })
  await running.listening()
  const location = await running.store()
  const client = connect(location)
  t.teardown(() => client.destroy())
  const Item = { pk: { S: 'filler' }, sk: { S: 'filler' }, text: { S: 'x'.repeat(300_000) } }
  const put = () => client.send(new PutItemCommand({ TableName: location.table, Item }))
  await t.rejects(put().then(put))
  await failsWith(t, running, /The state directory cannot be used: .*File too large/)
})

t.test('an error that nothing catches', async (t) => {
  const faults = ['throw new Error("unforeseen")', 'Promise.reject(new Error("unforeseen"))']
  await Promise.all(
    faults.map(async (fault) => {
      const running = await serve(t, {}, { preload: `process.on('SIGUSR2', () => { ${fault} })` })
      await running.listening()
      running.child.kill('SIGUSR2')
      await failsWith(t, running, /unforeseen/)
    }),
  )
})

t.test('a log that nobody reads', async (t) => {
  const running = await serve(t)
  running.child.stdout.destroy()
  await failsWith(t, running, /The log cannot be written to standard output: .*EPIPE/)
})

t.test('a caller that is cut off harms nothing, and one that hangs does not hold up the stop', async (t) => {
  const clusters = { prod: { server: 'https://127.0.0.1:1', token: 'unused', webhookToken: 'hook' } }
  const running = await serve(t, { adminToken: 'admin', timeouts: { call: '100ms' }, clusters })
  const url = await running.listening()
  const { endpoint, credentials } = await running.store()
  const signed = `authorization: AWS4-HMAC-SHA256 Credential=${credentials.accessKeyId}/\r\n`
  const killed = await halfRequest(t, endpoint, '/', signed)
  await once(killed.end('{"Table').resume(), 'close')
  t.equal((await fetch(`${url}/admin/api/status`, { headers: { authorization: 'Bearer admin' } })).status, 200)

  await halfRequest(t, url, '/hooks/prod/audit', 'authorization: Bearer hook\r\ncontent-type: application/json\r\n')
  running.child.kill('SIGTERM')
  t.fits(await running.ended, { code: 0, stderr: '' })
})

t.test('a shutdown that is stuck is given up', async (t) => {
  let isAsked = false
  const silent = createServer((socket) => (isAsked = !!socket.on('error', () => {}).resume()))
  await once(silent.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => silent.close())
  const prod = { server: `http://127.0.0.1:${silent.address().port}`, token: 'unused', nginxGateway: {} }
  const running = await serve(t, { timeouts: { pass: '800ms', call: '100ms' }, clusters: { prod } })
  await running.listening()
  await until('a resync to hang', () => isAsked)
  running.child.kill('SIGTERM')
  await failsWith(t, running, /It did not stop within 1s/)
})
