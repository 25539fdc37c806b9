import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { parse } from 'yaml'
import { until } from '../../infra/sandbox/processes.ts'
import { validate } from '../../lib/controllers/nginx-ingress/admit.ts'
import { settingsSchema } from '../../lib/controllers/nginx-ingress/settings.ts'
import { CRD } from '../../lib/kube/kinds.ts'
import { planned, planThenRun } from '../gateway/operator.js'
import { untypedIn } from '../gateway/schemas.js'
import { stored } from '../support/reader.js'
import { anyCrd, controller, image, ingressWorld, MAIN } from './setup.js'
import t from '../support/tap.js'

const OFFICIAL = new URL('../../../shared/upstream/nginx-ingress-crds/', import.meta.url)
const OPEN = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }

const schemaOf = ({ spec }) => spec.versions[0].schema.openAPIV3Schema

const virtualServer = (upstream) => ({
  apiVersion: 'k8s.nginx.org/v1',
  kind: 'VirtualServer',
  metadata: { name: 'shop' },
  spec: { host: 'shop.example.com', upstreams: [{ name: 'web', service: 'web', ...upstream }] },
})

t.test('a plan for the first resource, and for a switch of type, lists what the passes then do', async (t) => {
  const { world } = await ingressWorld(t)
  for (const manifest of [controller(), controller('inner/main'), controller(MAIN, { type: 'daemonset' })]) {
    const [steps, taken] = await planThenRun(world, manifest)
    t.ok(steps.length > 1)
    t.strictSame(steps, taken)
  }
})

t.test('the CRDs that we create carry types, and keep the fields of newer images', async (t) => {
  const { world } = await ingressWorld(t)
  await world.apply(controller())
  for (const port of ['80', 80.5, 70_000])
    await t.rejects(world.kubectl.create(virtualServer({ port })), /upstreams\[0\].port/)
  const newer = virtualServer({ port: 80, later: { deep: 1 }, tls: { enable: true, later: 1 } })
  t.strictSame((await world.kubectl.create(newer, { fieldValidation: 'Strict', dryRun: 'All' })).spec, newer.spec)

  await t.test(
    "they are NGINX's types",
    { skip: !existsSync(OFFICIAL) && "NGINX's CRDs are not at hand" },
    async (t) => {
      for (const file of readdirSync(OFFICIAL)) {
        const official = parse(readFileSync(new URL(file, OFFICIAL), 'utf8'))
        const ours = schemaOf(await world.get(CRD, official.metadata.name)).properties
        const { spec, status = ours.status } = schemaOf(official).properties
        t.strictSame([...untypedIn(ours.spec, spec), ...untypedIn(ours.status, status)], [], official.spec.names.kind)
      }
    },
  )
})

t.test("a CRD that we created without types is upgraded, and nobody else's", async (t) => {
  const { world, idleWrites } = await ingressWorld(t)
  await world.apply(controller())
  const replace = async (plural, openAPIV3Schema, annotations) => {
    const name = `${plural}.k8s.nginx.org`
    const versions = (await world.get(CRD, name)).spec.versions.map((it) => ({ ...it, schema: { openAPIV3Schema } }))
    const patch = { metadata: { annotations }, spec: { names: { shortNames: [`my${plural}`] }, versions } }
    const { spec } = await world.kubectl.patch(CRD, name, patch)
    return { spec, now: async () => (await world.get(CRD, name)).spec }
  }
  const untyped = { type: 'object', properties: { spec: OPEN, status: OPEN } }
  const theirs = schemaOf(anyCrd('k8s.nginx.org', 'Any', 'any', 'v1'))
  const noHash = { 'gatehouse.dev/schema': null }
  const ours = await replace('virtualservers', untyped, noHash)
  const others = [
    await replace('policies', untyped, { ...noHash, 'gatehouse.dev/key': null }),
    // Applying another CRD over ours leaves our annotations.
    await replace('transportservers', theirs, noHash),
    await replace('virtualserverroutes', theirs, {}),
  ]
  t.fits(await planned(world), [/^update object .*virtualservers.k8s.nginx.org$/])
  await world.resync()
  const create = () => world.kubectl.create(virtualServer({ port: '80' }), { dryRun: 'All' })
  t.match(await until('the types', () => create().then(() => undefined, String)), /must be of type integer/)
  t.strictSame((await ours.now()).names, ours.spec.names)
  for (const { spec, now } of others) t.strictSame(await now(), spec)
  t.strictSame(await idleWrites(), [])
})

t.test('a resource with an unknown field is refused, and a registry may be spelt in any way', async (t) => {
  const check = (spec) => validate(stored(controller(MAIN, spec)), settingsSchema.parse({ namespaces: ['edge'] }))
  t.fits(check({ watchNamespaces: 'shop' }), [{ code: 'InvalidSpec', message: /did you mean "watchNamespace"/ }])
  t.fits(check({ service: { extraAnnotation: {} } }), [{ field: 'spec.service.extraAnnotation' }])
  t.strictSame(check({ image: image('5.5.4', 'Registry-1.Docker.io:443/nginx/nginx-ingress') }), [])
})
