import { writeFile } from 'node:fs/promises'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { referencesIn } from '../../lib/config/references.ts'
import { SecretStore } from '../../lib/config/secrets.ts'
import { edited, parse } from './sample.js'
import t from '../support/tap.js'

const storeWith = (sources) => new SecretStore({ baseDirectory: '/etc/edge', env: {}, now: () => 0, ...sources })

t.test('a secret means the same however it was saved', async (t) => {
  const files = {
    echo: 'the-secret\n',
    notepad: '\uFEFFthe-secret\r\n',
    powershell: Buffer.from('\uFEFFthe-secret\r\n', 'utf16le'),
  }
  const store = storeWith({ baseDirectory: t.testdir(files), env: { TOKEN: 'the-secret\n' } })
  for (const file of Object.keys(files)) t.equal(await store.read({ file }), 'the-secret', file)
  t.equal(await store.read({ env: 'TOKEN' }), 'the-secret')
  t.equal(await store.read('line one\nline two\n'), 'line one\nline two')
})

t.test('paths start at the configuration, or at home', async (t) => {
  const paths = ['a/b', '../b', '/b', '~/b', '~b'].map((path) => storeWith().path(path))
  t.strictSame(paths, ['/etc/edge/a/b', '/etc/b', '/b', join(homedir(), 'b'), '/etc/edge/~b'])
})

t.test('a secret that cannot be had is named', async (t) => {
  const baseDirectory = t.testdir({ blank: '\n', large: 'x'.repeat(1024 * 1024 + 1) })
  const store = storeWith({ baseDirectory, parameter: () => Promise.reject(new Error('AccessDenied')) })
  await t.rejects(store.read({ env: 'TOKEN' }), /The environment variable TOKEN is not set/)
  await t.rejects(store.read({ file: 'blank' }), /The file blank is empty/)
  await t.rejects(store.read({ file: 'absent' }), /The file absent cannot be read: ENOENT/)
  await t.rejects(store.read({ file: 'large' }), /larger than 1 MiB/)
  await t.rejects(store.read({ ssm: '/a' }), /The SSM parameter \/a cannot be read: AccessDenied/)
})

t.test('a rotated file is picked up, and both values stay hidden', async (t) => {
  let time = 0
  const baseDirectory = t.testdir({ token: 'first-value' })
  const store = storeWith({ baseDirectory, now: () => time })
  await store.read({ file: 'token' })
  await writeFile(join(baseDirectory, 'token'), 'second-value')
  time += 1000
  t.equal(await store.read({ file: 'token' }), 'second-value')
  t.equal(store.redact('first-value, second-value'), '[redacted], [redacted]')
})

t.test('a parameter is fetched once a minute, and a failure is not remembered', async (t) => {
  let [time, calls] = [0, 0]
  const parameter = async () => (++calls === 1 ? undefined : `value-${calls}`)
  const store = storeWith({ parameter, now: () => time })
  const read = () => store.read({ ssm: '/a' })
  await t.rejects(read(), /not set/)
  t.strictSame(await Promise.all([read(), read()]), ['value-2', 'value-2'])
  time += 60_000
  t.equal(await read(), 'value-3')
})

t.test('a secret is hidden in JSON, in base64, and when another is part of it', async (t) => {
  const store = storeWith()
  const long = `${await store.read('short-secret')}-with-"quotes"`
  await store.read(long)
  t.equal(store.redact(`${long} ${JSON.stringify(long)} ${btoa(long)}`), '[redacted] "[redacted]" [redacted]')
})

t.test('the schema says what is a reference, and not the name of its key', async (t) => {
  const config = parse(edited('replicas: 2', 'tolerations: [{key: {file: no-secret}}]'))
  t.strictSame(
    referencesIn(config)
      .map(({ path }) => path)
      .sort(),
    ['adminToken.0', 'clusters.prod.cloudflare.apiToken', 'clusters.prod.webhookToken.0'],
  )
})
