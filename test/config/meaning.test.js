import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { parse as parseYaml } from 'yaml'
import { loadConfig } from '../../lib/config/load.ts'
import { edited, parse, SAMPLE } from './sample.js'
import t from '../support/tap.js'

const cloudflareOf = (source) => parse(source).clusters.prod.cloudflare

t.test('durations become milliseconds, secrets stay references, and the rest has defaults', async (t) => {
  t.fits(parse(SAMPLE), {
    listen: { host: '127.0.0.1', port: 8443 },
    adminToken: [{ env: 'ADMIN_TOKEN' }],
    resyncInterval: 90_000,
    softDeleteGrace: 86_400_000,
    deletionHold: { objects: 10, share: 0.5 },
    clusters: { prod: { namespace: 'gatehouse-system', webhookToken: [{ file: 'hook.txt' }, 'former-token'] } },
  })
  t.strictSame(parse('clusters: {}').listen, { host: '127.0.0.1', port: 8080 })
})

t.test('however the file was saved, it means the same', async (t) => {
  const directory = t.testdir()
  const file = join(directory, 'gatehouse.yaml')
  const utf16 = (text) => Buffer.from(text, 'utf16le')
  const forms = {
    plain: SAMPLE,
    'byte order mark': `\uFEFF${SAMPLE}`,
    CRLF: SAMPLE.replaceAll('\n', '\r\n'),
    CR: SAMPLE.replaceAll('\n', '\r'),
    'UTF-16 from PowerShell': utf16(`\uFEFF${SAMPLE.replaceAll('\n', '\r\n')}`),
    'UTF-16 with no mark': utf16(SAMPLE),
    'UTF-16, big-endian': utf16(`\uFEFF${SAMPLE}`).swap16(),
    'no last newline': SAMPLE.trimEnd(),
    'document markers': `%YAML 1.1\n---\n${SAMPLE}---\n`,
    'indented as a whole': SAMPLE.replace(/^/gm, '    '),
    'JSON with tabs': JSON.stringify({ $schema: 'config.schema.json', ...parseYaml(SAMPLE) }, null, '\t'),
  }
  for (const [form, content] of Object.entries(forms)) {
    await writeFile(file, content)
    t.strictSame(await loadConfig(file), { ...parse(SAMPLE), baseDirectory: directory }, form)
  }
})

t.test('an unquoted value keeps its spelling where text belongs', async (t) => {
  const spellings = ['123456789012', '012345678901', '12345678901234567890123456789012', '1234e567', '0x1F', '1.10']
  for (const id of [...spellings, 'true', '.inf', '2026-01-01'])
    t.equal(cloudflareOf(edited('accountId: abc', `accountId: ${id}`)).accountId, id)
  t.strictSame(parse(edited('{env: ADMIN_TOKEN}', '0012345678')).adminToken, ['0012345678'])
  t.strictSame(parse(edited('{env: ADMIN_TOKEN}', '[007, {file: 010}]')).adminToken, ['007', { file: '010' }])
  t.strictSame(Object.keys(parse(edited('  prod:', '  007:')).clusters), ['007'])
  const { connector } = cloudflareOf(edited('replicas: 2', 'podLabels: {version: 1.10, canary: true}'))
  t.strictSame(connector.podLabels, { version: '1.10', canary: 'true' })
  t.equal(parse(`${SAMPLE}softDeleteGrace: 0`).softDeleteGrace, 0)
})

t.test('a number or a switch may be quoted, or spelt as in YAML 1.1', async (t) => {
  t.equal(parse(edited('8443', '"8443"')).listen.port, 8443)
  for (const [word, meant] of Object.entries({ '"false"': false, no: false, Off: false, yes: true, "'true'": true }))
    t.equal(cloudflareOf(edited('enabled: true', `enabled: ${word}`)).connector.enabled, meant, word)
  t.equal(cloudflareOf(edited('tunnelName: prod', 'tunnelName: no')).tunnelName, 'no')
})

t.test('a piece of a Kubernetes object keeps the types that YAML gives it', async (t) => {
  const { connector } = cloudflareOf(edited('replicas: 2', 'resources: {limits: {cpu: 1, memory: "2", gpu: null}}'))
  t.strictSame(connector.resources, { limits: { cpu: 1, memory: '2', gpu: null } })
})

t.test('anchors and merges', async (t) => {
  const { clusters } = parse(`
x-id: &id 0042
x-account: &account {accountId: *id, apiToken: {env: CF}, tunnelName: unused}
x-base: &base {kubeconfig: all.yaml, mode: observe, nginxGateway: {}}
x-other: &other {kubeconfig: loses.yaml, namespace: edge}
clusters:
  a:
    mode: active
    <<: [*base, *other]
    cloudflare: {<<: *account, tunnelName: a, connector: {replicas: *id}}
  b:
    <<: *base
    nginxGateway: null
`)
  t.fits(clusters.a, { kubeconfig: 'all.yaml', namespace: 'edge' }, 'the first of several merges wins')
  t.equal(clusters.a.mode, 'active', 'a key of its own wins, wherever it stands')
  t.fits(clusters.a.cloudflare, { accountId: '0042', tunnelName: 'a', connector: { replicas: 42 } })
  t.ok(clusters.a.nginxGateway)
  t.equal(clusters.b.nginxGateway, undefined, 'null takes a merged section back')
})

t.test('a section with nothing in it switches its controller on', async (t) => {
  t.ok(parse(`${SAMPLE}    nginxGateway:\n`).clusters.prod.nginxGateway)
  t.strictSame(parse('listen:\nclusters:\n').clusters, {})
})

t.test('a fleet of 1,000 clusters from one anchor is within the limits', async (t) => {
  const clusters = Array.from(
    { length: 1000 },
    (_, i) => `  c${i}:\n    <<: *base\n    context: ${i}\n    cloudflare: {<<: *account, tunnelName: ${i}}\n`,
  )
  const anchors = 'x-a: &base {kubeconfig: k}\nx-b: &account {accountId: 1, apiToken: {env: CF}}\n'
  t.equal(parse(`${anchors}clusters:\n${clusters.join('')}`).clusters.c999.cloudflare.tunnelName, '999')
})
