// Manifests as people have them, and the command itself.
import { mkdirSync, symlinkSync } from 'node:fs'
import { stringify } from 'yaml'
import { launch, PROGRAM } from '../operations/program.js'
import { ingress, rule, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { asYaml, checker, codesIn, configText, objectsIn } from './setup.js'

const { check, write, directory } = checker(t)

const SHOP = `apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  annotations:
    nginx.ingress.kubernetes.io/auth-url: https://login.test
spec:
  ingressClassName: cloudflare-tunnel
  rules:
    - host: shop.example.com
      http:
        paths:
          - path: /*
            pathType: Prefix
            backend:
              service: { name: web, port: { number: 80 } }
`

const meaning = ({ problems, unknown, routes, objects }) =>
  JSON.parse(
    JSON.stringify({ problems, unknown, routes, objects }, (key, value) => (key === 'line' ? undefined : value)),
  )

t.test('every form of the same objects gives the same result', async (t) => {
  const objects = [...objectsIn(write('shop.yaml', SHOP)), ...objectsIn('examples/publishing.yaml')]
  const clean = asYaml(objects)
  const expected = meaning(await check(clean))
  t.strictSame(codesIn(expected.problems), ['AccessControlIgnored', 'PathWildcard'])
  const list = { apiVersion: 'v1', kind: 'List', items: objects }
  const exported = objects.map((it) => ({
    ...it,
    status: { parents: 7 },
    metadata: { ...it.metadata, uid: 'u', labels: null, creationTimestamp: null, deletionTimestamp: 'x' },
  }))
  const FORMS = {
    'a List': stringify(list),
    'a List in a List': stringify({ ...list, items: [list] }),
    JSON: JSON.stringify(list),
    'JSON with tabs': JSON.stringify(list, undefined, '\t'),
    'a JSON array': JSON.stringify(objects),
    'a BOM and CRLF': `\ufeff${clean.replaceAll('\n', '\r\n')}`,
    'UTF-16': Buffer.from(`\ufeff${clean}`, 'utf16le'),
    'comments and empty documents': `---\n# Source: a\n---\n\n--- # b\n${clean.replaceAll('---\n', '...\n---\nnull\n---\n')}---\n`,
    'other kinds': `${clean}---\n{apiVersion: batch/v1, kind: Job, metadata: {name: 7}}\n---\nreplicas: 3\n---\ntext`,
    'a repeated key': clean.replace('  name: shop\n', '  name: first\n  name: shop\n'),
    anchors: clean.replace('  name: shop\n', '  <<: &names {name: shop}\n  <<: *names\n'),
    'exported from a cluster': asYaml(exported),
  }
  for (const [name, text] of Object.entries(FORMS)) t.strictSame(meaning(await check(text)), expected, name)
})

t.test('a problem is at the line of its field', async (t) => {
  for (const [before, text] of [
    [0, SHOP],
    [0, `\ufeff${SHOP.replaceAll('\n', '\r\n')}`],
    [3, `# a\n---\n\n${SHOP}`],
  ]) {
    const { problems, unknown } = await check(text)
    t.strictSame(
      [...problems, ...unknown].map(({ line }) => line - before),
      [6, 13, 15],
    )
  }
})

t.test('a document that is wrong spoils no other', async (t) => {
  for (const [text, line, code, message] of [
    ['a: b\n c: d', 1, 'InvalidYaml', /not valid YAML/],
    ['kind: Service\nmetadata:\n  name: {{ .Name }}', 3, 'InvalidYaml', /template/],
    ['kind: Service\nmetadata: {name: a}', 1, 'InvalidManifest', /^apiVersion: it is missing/],
    [
      SHOP.replace('networking.k8s.io/v1', 'extensions/v1beta1'),
      1,
      'InvalidManifest',
      /expected networking.k8s.io\/v1$/,
    ],
    [SHOP.replace('kind: Ingress', 'kind: ingress'), 2, 'InvalidManifest', /did you mean Ingress/],
    [SHOP.replace('kind: Ingress', 'kind: Ingres'), 2, 'InvalidManifest', /did you mean Ingress/],
    [SHOP.replace('https://login.test', 'off'), 6, 'InvalidManifest', /put it in quotes/],
    [SHOP.replace('ingressClassName', 'ingressClass'), 8, 'InvalidManifest', /^spec.ingressClass: unknown field/],
  ]) {
    const { problems, routes } = await check(
      `${text}\n---\n${asYaml([service('web'), ingress('a', [rule('a.example.com')])])}`,
    )
    t.fits([problems, routes], [[{ line, code, message }], [{ outcome: 'served' }]], String(message))
  }
  t.fits((await check([service('web'), service('web')])).problems, [{ code: 'DuplicateObject', message: /in.yaml:1$/ }])
})

t.test('input beyond a limit is refused', async (t) => {
  const bomb = Array.from({ length: 12 }, (_, i) => `a${i + 1}: &a${i + 1} [${Array(9).fill(`*a${i}`)}]`)
  for (const [text, message] of [
    [Buffer.alloc(16 * 2 ** 20 + 1, '#'), /larger than 16 MiB/],
    [`\n${'['.repeat(1e6)}`, /in.yaml:2: nested more than 64 levels/],
    ['a: &a [*a]', /an alias contains itself/],
    [['a0: &a0 x', ...bomb].join('\n'), /2,000,000 keys and values/],
    [`a: &a ${'x'.repeat(2 ** 20)}\nb: [${Array(40).fill('*a')}]`, /32 MiB/],
    ['# only a comment\n---\n', /no Kubernetes object/],
  ])
    await t.rejects(check(text), message)
})

t.test('the command', async (t) => {
  const script = (text) => `cd ${directory}; gatehouse() { ${process.execPath} ${PROGRAM} "$@"; }; ${text}`
  const sh = (text) =>
    launch('/bin/sh', ['-c', script(text)], { GATEHOUSE_CONFIG: write('gatehouse.yaml', configText()) }).ended
  for (const folder of ['app/deep', 'app/.git']) mkdirSync(`${directory}/${folder}`, { recursive: true })
  write('app/my shop.yml', SHOP)
  write('app/deep/web.json', JSON.stringify(service('web')))
  for (const ignored of ['app/.git/a.yaml', 'app/README.md']) write(ignored, '{')
  symlinkSync(directory, `${directory}/app/loop`)

  const { code, stdout } = await sh('gatehouse check app app/deep')
  t.equal(code, 2)
  t.fits(stdout.split('\n'), [
    /^app\/my shop.yml:6: error AccessControlIgnored: Ingress\/default\/shop: The annotation/,
    /^ {2}Fix: Protect the hosts/,
    /^app\/my shop.yml:13: warning PathWildcard/,
    /^ {2}Fix: /,
    '',
    /^HOST +PATHS +BACKENDS/,
    /^shop.example.com +\/ +default\/web:80 +cloudflare .* served$/,
    '',
    'Checked 2 objects: 1 error, 1 warning.',
    '',
  ])
  write('odd.yaml', SHOP.replace('name: shop', 'name: "shop\\e[2J"'))
  t.fits(await sh('gatehouse check odd.yaml'), {
    stdout: /^odd.yaml:4: error InvalidManifest: Ingress\/default\/shop \[2J: /,
  })
  const piped = await sh(
    'cat app/*.yml | gatehouse check - -n shop --suppress AccessControlIgnored,PathWildcard --json',
  )
  t.fits(
    [piped.code, JSON.parse(piped.stdout)],
    [0, { problems: [], unknown: [{ file: '-', object: { namespace: 'shop' } }] }],
  )
  t.fits(JSON.parse((await sh('gatehouse check app --sarif')).stdout), {
    version: '2.1.0',
    runs: [
      {
        tool: { driver: { rules: [{ id: 'AccessControlIgnored' }, { id: 'PathWildcard' }] } },
        results: [
          {
            ruleId: 'AccessControlIgnored',
            level: 'error',
            locations: [
              { physicalLocation: { artifactLocation: { uri: 'app/my%20shop.yml' }, region: { startLine: 6 } } },
            ],
          },
          { level: 'warning' },
        ],
      },
    ],
  })
  for (const [line, stderr] of [
    ['gatehouse check nowhere', /nowhere cannot be read/],
    ['false | gatehouse check -', /no Kubernetes object/],
    ['gatehouse check /dev/zero', /larger than 16 MiB/],
    ['gatehouse check app --cluster dev', /no cluster "dev"/],
    ['gatehouse plan -f app --url http://127.0.0.1:1', /--filename needs --config/],
    ['gatehouse plan -f app/README.md', /README.md:1: not valid YAML/],
  ])
    t.fits(await sh(line), { code: 1, stderr }, line)
})
