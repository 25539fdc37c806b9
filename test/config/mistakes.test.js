import { join } from 'node:path'
import { ConfigError, loadConfig } from '../../lib/config/load.ts'
import t, { containing } from '../support/tap.js'
import { edited, refusalOf, SAMPLE } from './sample.js'

function refuses(t, cases) {
  for (const [source, expected] of cases) {
    const error = refusalOf(source)
    t.type(error, ConfigError)
    t.fits(error.message, containing(`gatehouse.yaml:${expected}`))
  }
}

t.test('a mistake names the line, the key and what was expected', async (t) => {
  refuses(t, [
    [edited('8443', 'https'), '4: listen.port: expected a number'],
    [edited('8443', '70000'), '4: listen.port: expected at most 65535'],
    [edited('8443', '1.5'), '4: listen.port: expected a whole number'],
    [edited('1m30s', '300'), '7: resyncInterval: expected a duration such as'],
    [edited('1m30s', '0s'), '7: resyncInterval: expected at least 100ms'],
    [edited('accountId: abc', 'accountId:'), '15: clusters.prod.cloudflare.accountId: expected text, but it is empty'],
    [edited('      accountId: abc\n', ''), '14: clusters.prod.cloudflare.accountId: expected text, but it is missing'],
    [edited(' {env: ADMIN_TOKEN}', ''), '6: adminToken: expected a secret'],
    [edited('{env: ADMIN_TOKEN}', '${ADMIN_TOKEN}'), '6: adminToken: expected the secret itself'],
    [edited('ADMIN_TOKEN', '$ADMIN_TOKEN'), '6: adminToken.env: expected the name of an environment variable'],
    [edited('./data', 'd, table: t'), '5: state: expected either directory or table'],
    [edited('  prod:', '  my prod:'), '9: clusters.my prod: expected a cluster name'],
    [edited('kubeconfig: ./prod.yaml', 'mode: active'), '9: clusters.prod: expected one way to reach the cluster'],
    [`${SAMPLE}    mode: dry\n`, '22: clusters.prod.mode: expected one of active, observe'],
    [`${SAMPLE}      baseUrl: http://example.com\n`, '22: clusters.prod.cloudflare.baseUrl: expected an https:// URL'],
    ['', '1: clusters: expected a mapping of keys to values, but it is missing'],
    ['- a', '1: the file: expected a mapping'],
    ['x-a: &a\n  port: many\nlisten:\n  <<: *a\nclusters: {}', '2: listen.port: expected a number'],
  ])
})

t.test('two clusters may not name one tunnel', async (t) => {
  const source = `${edited('  prod:', '  prod: &prod')}  copy: *prod\n`
  refuses(t, [[source, '16: clusters.copy.cloudflare.tunnelName: expected a tunnel of its own, but the cluster prod']])
})

t.test('an unknown key gets a suggestion', async (t) => {
  refuses(t, [
    [edited('resyncInterval', 'resyncIntervall'), '7: resyncIntervall: unknown key; did you mean "resyncInterval"?'],
    [
      edited('accountId', 'ACCOUNT_ID'),
      '15: clusters.prod.cloudflare.ACCOUNT_ID: unknown key; did you mean "accountId"?',
    ],
    [edited('cloudflare:', 'cloudfare:'), '14: clusters.prod.cloudfare: unknown key; did you mean "cloudflare"?'],
    [edited('  port', 'port'), '4: port: unknown key; it belongs under listen'],
    [edited('resyncInterval', 'listen2: 1\nresyncInterval'), '7: listen2: unknown key; did you mean "listen"?'],
    [edited('port: 8443', 'logLevel: info'), '4: listen.logLevel: unknown key; it belongs at the top level'],
    [edited('port: 8443', 'certificate: a'), '4: listen.certificate: unknown key; expected one of host, port, tls'],
    [edited('port: 8443', 'constructor: a'), '4: listen.constructor: unknown key'],
  ])
})

t.test('all mistakes are listed in the order of the file, up to twenty', async (t) => {
  const { message } = refusalOf(`bogus: 1\n${edited('8443', 'x').replace('replicas: 2', 'replicas: -1')}`)
  t.strictSame(message.match(/(?<=^gatehouse\.yaml:)\d+/gm), ['1', '5', '21'])
  const many = refusalOf(SAMPLE + Array.from({ length: 50 }, (_, i) => `k${i}: 1\n`).join('')).message.split('\n')
  t.strictSame([many.length, many.at(-1)], [21, 'and 30 more'])
})

t.test('what is not YAML, or could be read in two ways, is refused', async (t) => {
  refuses(t, [
    [edited('  port', '\tport'), '4: not valid YAML: expected spaces as indentation'],
    [edited('port: 8443', 'port:8443'), '4: not valid YAML: expected a closing quote or bracket, a comma, or a colon'],
    [`${SAMPLE}resyncInterval: 1m\n`, '22: resyncInterval is already set on line 7'],
    [`${SAMPLE}---\nclusters: {}\n`, '22: expected one YAML document'],
    [edited('abc', '!Ref Account'), '15: not valid YAML: a value starts with "!"'],
    [edited('abc', '*account'), '15: a value starts with "*", but no anchor'],
    [edited('abc', '“abc”'), '15: expected straight quotes'],
    [edited('abc', 'abc\u00A0'), '15: expected ordinary spaces'],
    [edited('host: ', 'host:\u00A0'), '3: not valid YAML: expected ordinary spaces'],
    [edited('abc', '{{ .Values.account }}'), '15: expected text as a key; is a {{ template }} left unfilled?'],
    [edited('port: 8443', '<<: 5'), '4: expected a mapping, or a list of them, after "<<"'],
    [edited('port: 8443', '__proto__: {port: 1}'), '4: __proto__ cannot be a key'],
  ])
})

t.test('a file that cannot be read is named', async (t) => {
  const directory = t.testdir({ latin: Buffer.from(SAMPLE, 'latin1'), large: `${SAMPLE}#${'-'.repeat(1024 * 1024)}` })
  await t.rejects(loadConfig(join(directory, 'absent')), /absent cannot be read: ENOENT/)
  await t.rejects(loadConfig(directory), /cannot be read: EISDIR/)
  await t.rejects(loadConfig(join(directory, 'large')), /large cannot be read: it is larger than 1 MiB/)
  await t.rejects(loadConfig(join(directory, 'latin')), /latin:18: expected text in UTF-8 or UTF-16/)
})
