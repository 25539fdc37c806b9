// `check` and `plan -f`, held against what a real API server and real passes make of the same files.
import { readFileSync, writeFileSync } from 'node:fs'
import { stringify } from 'yaml'
import { INGRESS } from '../../lib/kube/kinds.ts'
import { EXAMPLES, fleetWorld, itemsIn } from '../fleet/setup.js'
import { gateway, httpRoute } from '../gateway/manifests.js'
import { agent } from '../ngrok/setup.js'
import { gatehouse } from '../operations/program.js'
import { endpoints, ingress, path, rule, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { checker, codesIn, objectsIn } from './setup.js'

t.test('what it calls an invalid manifest, the API server refuses', async (t) => {
  const { kubectl } = (await fleetWorld(t)).world
  const { check } = checker(t)
  const withPath = (changes) => ingress('a', [rule('a.example.com', { ...path('/'), ...changes })])
  const port = (given) => withPath({ backend: { service: { name: 'web', port: given } } })
  const CASES = [
    ...[undefined, '', '*.example.com', 'A.example.com', 'a.example.com:80', 'a_b.example.com', 'a.example.com.'].map(
      (host) => ingress('a', [rule(host)]),
    ),
    ...[undefined, '', 'api'].flatMap((given) =>
      ['Prefix', 'ImplementationSpecific'].map((pathType) => withPath({ path: given, pathType })),
    ),
    ...[{ pathType: undefined }, { pathType: 'prefix' }, { backend: {} }, { backend: { serviceName: 'web' } }].map(
      withPath,
    ),
    ...[{}, { number: '80' }, { number: 70000 }, { name: 'http' }, { name: 'http', number: 80 }].map(port),
    ...[[], [{ host: 'a.example.com' }], [{ http: { paths: [] } }]].map((rules) => ingress('a', rules)),
    ingress('a', [rule('a.example.com')], { annotations: { count: 3 } }),
    ...[{ port: 80 }, { port: '80' }, { targetPort: 80 }].map((given) => ({
      ...service('a'),
      spec: { ports: [given] },
    })),
    ...[{}, { upstream: undefined }, { url: 7 }, { trafficPolicy: { targetRef: { name: {} } } }].map((spec) =>
      agent('a', spec),
    ),
  ]
  for (const object of CASES) {
    const isRefused = await kubectl.create(object, { dryRun: 'All', fieldValidation: 'Strict' }).then(
      () => false,
      () => true,
    )
    const { problems } = await check(JSON.stringify(object))
    t.equal(codesIn(problems).includes('InvalidManifest'), isRefused, JSON.stringify(object.spec))
  }
})

t.test('the hosts that it calls failing do fail, for the same cause', async (t) => {
  const { world } = await fleetWorld(t)
  const objects = [
    service('web'),
    endpoints('web'),
    ingress('a', [rule('a.example.com', path('/', 'gone'))]),
    ingress('b', [rule('b.example.com')], {
      annotations: { 'cloudflare-tunnel-ingress-controller.strrl.dev/tls-timeout': 'never' },
    }),
    gateway(),
    httpRoute('c', [{ backendRefs: [{ name: 'web', port: 81 }] }], { hostnames: ['c.example.com'] }),
    httpRoute('d', [], { hostnames: ['d.example.com'], parentRefs: [{ name: 'egde' }] }),
    httpRoute('e', [], { hostnames: ['e.example.com'], parentRefs: [{ name: 'edge', sectionName: 'none' }] }),
  ]
  const { routes } = await checker(t, world.options.sections).check(objects, { complete: true })
  await world.apply(...objects)
  await world.resync()
  const { items } = (await world.admin('GET', '/admin/api/hosts')).json()
  t.equal(routes.length, 5)
  t.strictSame(
    routes.map(({ host, outcome, cause }) => [host, outcome, cause]),
    items.map(({ host, health, cause }) => [host, health, cause?.code]).sort(),
  )
})

t.test('plan -f shows what plan shows once the files are applied, and writes nothing', async (t) => {
  const { world, clouds } = await fleetWorld(t)
  const { write, directory } = checker(t)
  const { table, region, endpoint, credentials } = world.store.location
  const env = {
    GATEHOUSE_CONFIG: `${directory}/gatehouse.yaml`,
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: 'unused',
  }
  writeFileSync(env.GATEHOUSE_CONFIG, stringify({ ...world.source, state: { table, region, endpoint } }))
  async function stepsOf(flags = '') {
    const { stdout, stderr } = await gatehouse(`plan --json ${flags}`, env)
    const { items, errors } = JSON.parse(stdout || JSON.stringify({ items: [], errors: [stderr] }))
    t.strictSame(errors, [])
    // Some names have a hash of their object's UID, which is not known before it exists.
    return items
      .map(({ action, type, name }) => `${action} ${type} ${name.replace(/^mcrt-.*|(?<=ngrok-.*)-[0-9a-f]{10}$/, '')}`)
      .sort()
  }
  async function isForetold(text) {
    const untouched = async () => [
      await itemsIn(world.client),
      await world.kubectl.list(INGRESS),
      clouds.map(({ writes }) => writes.length),
    ]
    const before = await untouched()
    const foretold = await stepsOf(`-f ${write('in.yaml', text)}`)
    t.strictSame(await untouched(), before)
    await world.kubectl.apply(text)
    t.strictSame(foretold, await stepsOf())
    await world.settle()
    await world.resync()
    return foretold
  }
  await world.resync()
  const all = EXAMPLES.join('\n---\n')
  t.ok((await isForetold(all)).length > 20)
  const standing = await stepsOf()
  t.strictSame(await isForetold(all), standing, 'what is applied already adds nothing')

  const { host } = objectsIn('examples/cloudflare.yaml').find(({ kind }) => kind === 'Ingress').spec.rules[0]
  const renamed = await isForetold(readFileSync('examples/cloudflare.yaml', 'utf8').replaceAll(host, 'new.example.com'))
  t.fits(
    renamed.filter((step) => !standing.includes(step)),
    [/^create .*dns new/, /^create .*route new/, /^delete .*dns shop/, /^delete .*route shop/],
  )
})
