import { X509Certificate } from 'node:crypto'
import { existsSync, readFileSync } from 'node:fs'
import { nginxIngressDemo } from '../../infra/sandbox/demos/nginx-ingress.ts'
import { Kubelet } from '../../infra/sandbox/kubelet.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { pathOf } from '../../lib/kube/api.ts'
import {
  CLUSTER_ROLE,
  CLUSTER_ROLE_BINDING,
  CONFIG_MAP,
  CRD,
  DAEMON_SET,
  DEPLOYMENT,
  INGRESS_CLASS,
  NAMESPACE,
  ROLE_BINDING,
  SECRET,
  SERVICE,
  SERVICE_ACCOUNT,
} from '../../lib/kube/kinds.ts'
import { secretData, secretValue } from '../../lib/kube/objects.ts'
import { DAY } from '../../lib/support/time.ts'
import { keyPairProblem, selfSigned } from '../../lib/support/x509.ts'
import { secret } from '../support/manifests.js'
import {
  ALL_CHILDREN,
  anyCrd,
  controller,
  FINALIZER,
  FIRST_FINALIZER,
  image,
  ingressWorld,
  MAIN,
  NIC,
  ROLE,
} from './setup.js'
import t from '../support/tap.js'

const UPSTREAM = new URL('../../../shared/upstream/crds/k8s.nginx.org_nginxingresscontrollers.yaml', import.meta.url)

async function pairFor(subject, now) {
  const { cert, key } = await selfSigned({ subject, names: ['shop.example.com'], notBefore: now, notAfter: now + DAY })
  return { 'tls.crt': cert, 'tls.key': key }
}

async function fromCreationToDeletion(t, { world, children, subjects, container, deployed, idleWrites }) {
  const spec = {
    replicas: 2,
    serviceType: 'LoadBalancer',
    service: { extraLabels: { tier: 'edge' }, extraAnnotations: { 'example.com/pool': 'a' } },
    configMapData: { 'worker-processes': '2' },
    logLevel: 1,
    prometheus: null,
  }
  const [{ metadata }] = await world.apply(controller(MAIN, spec))
  for (const kind of [SERVICE_ACCOUNT, CONFIG_MAP, SECRET, SERVICE, DEPLOYMENT])
    t.fits((await world.get(kind, MAIN)).metadata.ownerReferences, [{ uid: metadata.uid, controller: true }], kind.kind)
  t.fits((await world.get(DEPLOYMENT, MAIN)).spec, {
    replicas: 2,
    selector: { matchLabels: { app: 'main' } },
    template: { spec: { serviceAccountName: 'main' } },
  })
  t.fits(await container(), {
    image: 'nginx/nginx-ingress:5.5.4',
    env: [{ name: 'POD_NAMESPACE' }, { name: 'POD_NAME' }],
  })
  t.ok((await container()).args.includes('-log-level=info'))
  t.fits(await world.get(SERVICE, MAIN), {
    metadata: { labels: { tier: 'edge' }, annotations: { 'example.com/pool': 'a' } },
    spec: { type: 'LoadBalancer', selector: { app: 'main' }, ports: [{ targetPort: 80 }, { targetPort: 443 }] },
  })
  t.strictSame((await world.get(CONFIG_MAP, MAIN)).data, spec.configMapData)
  t.equal((await world.get(INGRESS_CLASS, 'nginx')).spec.controller, 'nginx.org/ingress-controller')
  t.strictSame([await subjects(), await deployed(), await world.events('main')], [[MAIN], true, []])
  t.strictSame((await world.get(NIC, MAIN)).metadata.finalizers, [FINALIZER])
  t.strictSame(await idleWrites(), [], 'a converged pass writes nothing')
  t.notMatch(JSON.stringify([await world.records(), world.logs]), /PRIVATE KEY|LS0tLS1CRUdJTi/)

  await world.delete(NIC, MAIN)
  t.strictSame([await world.get(NIC, MAIN), await children(), await subjects()], [undefined, [], []])
  t.ok(await world.get(CLUSTER_ROLE, ROLE), 'the role stays')
  t.ok(await world.get(INGRESS_CLASS, 'nginx'), 'the class stays')
  t.ok(await world.get(CRD, 'virtualservers.k8s.nginx.org'), 'the CRDs stay')
}

t.test('a CRD that is too old is left alone, and custom resources are switched off', async (t) => {
  const { world, container, children, said } = await ingressWorld(t)
  const name = 'transportservers.k8s.nginx.org'
  const [old] = await world.apply(anyCrd('k8s.nginx.org', 'TransportServer', 'transportservers', 'v1alpha1'))
  await world.apply(
    controller(),
    controller('edge/strict', { enableCRDs: true }),
    controller('edge/old', { image: image('2.1.1') }),
  )
  t.ok((await container()).args.includes('-enable-custom-resources=false'))
  t.fits(await said('OutdatedCRD'), [/transportservers.* does not serve k8s.nginx.org\/v1,.*are off/])
  t.fits(await said('OutdatedCRD', 'strict'), [/Upgrade it/])
  t.strictSame(await children('edge/strict'), [])
  t.notOk((await container('edge/old')).args.includes('-enable-custom-resources=false'), 'it suits an old image')
  t.strictSame((await world.get(CRD, name)).spec, old.spec)

  await world.kubectl.delete(CRD, name)
  await until('the CRD to go', async () => !(await world.get(CRD, name)))
  await world.advance(10_000)
  t.notOk((await container()).args.includes('-enable-custom-resources=false'), 'ours takes its place')
  t.strictSame(await children('edge/strict'), ALL_CHILDREN)
})

t.test('from creation to deletion', async (t) => fromCreationToDeletion(t, await ingressWorld(t)))

t.test("the sandbox's example", async (t) => {
  const { world } = await ingressWorld(t)
  const demo = await nginxIngressDemo(world.cluster.plane)
  await world.apply(readFileSync(new URL(`../../examples/${demo.examples[0]}`, import.meta.url), 'utf8'))
  t.strictSame(await demo.report(), {
    lines: ['Deployment edge/public -> nginx/nginx-ingress:5.5.4', `${ROLE} -> system:serviceaccount:edge:public`],
    settled: true,
  })
})

t.test('the CRDs that the image waits for keep every field, and follow its features', async (t) => {
  const { world } = await ingressWorld(t)
  await world.apply(controller())
  t.notOk(await world.get(CRD, 'appolicies.appprotect.f5.com'))
  for (const kind of ['VirtualServer', 'VirtualServerRoute', 'TransportServer', 'Policy', 'GlobalConfiguration']) {
    const spec = { anything: [{ deep: 1 }] }
    const [made] = await world.kubectl.apply({ apiVersion: 'k8s.nginx.org/v1', kind, metadata: { name: 'x' }, spec })
    t.strictSame(made.spec, spec, kind)
  }
  const name = 'policies.k8s.nginx.org'
  await world.patch(CRD, name, { spec: { names: { shortNames: ['mine'] } } })
  await world.apply(controller(MAIN, { nginxPlus: true, appProtect: { enable: true }, image: image('3.7.2') }))
  t.ok(await world.get(CRD, 'appolicies.appprotect.f5.com'))
  t.strictSame((await world.get(CRD, name)).spec.names.shortNames, ['mine'], 'an edit of our own stays')
})

t.test("edits apply and drift is repaired, while others' fields stay", async (t) => {
  const { world, container, children, subjects, idleWrites } = await ingressWorld(t)
  await world.apply(controller(MAIN, { configMapData: { a: '1', b: '2' }, service: { extraLabels: { old: 'x' } } }))
  await world.kubectl.patch(DEPLOYMENT, MAIN, { metadata: { annotations: { tool: 'x' } }, spec: { replicas: 7 } })
  await world.kubectl.patch(SERVICE_ACCOUNT, MAIN, { imagePullSecrets: [{ name: 'registry' }] })
  await world.kubectl.patch(SERVICE, MAIN, { spec: { type: 'LoadBalancer', loadBalancerClass: 'example.com/lb' } })
  const edit = {
    serviceType: 'LoadBalancer',
    image: { ...image('5.6.0'), pullPolicy: 'Always' },
    configMapData: { a: '3' },
  }
  await world.apply(controller(MAIN, edit))
  t.fits(await container(), { image: /5\.6\.0$/, imagePullPolicy: 'Always' })
  t.fits(await world.get(DEPLOYMENT, MAIN), { metadata: { annotations: { tool: 'x' } }, spec: { replicas: 7 } })
  const { metadata, spec } = await world.get(SERVICE, MAIN)
  t.strictSame([metadata.labels, spec.loadBalancerClass], [undefined, 'example.com/lb'])
  t.strictSame((await world.get(SERVICE_ACCOUNT, MAIN)).imagePullSecrets, [{ name: 'registry' }])

  const { rules } = await world.get(CLUSTER_ROLE, ROLE)
  await world.patch(CONFIG_MAP, MAIN, { data: { a: 'edited', added: 'x' } })
  t.strictSame((await world.get(CONFIG_MAP, MAIN)).data, { a: '3' })
  await world.patch(CLUSTER_ROLE, ROLE, { rules: [] })
  t.strictSame((await world.get(CLUSTER_ROLE, ROLE)).rules, rules)
  for (const kind of [SERVICE_ACCOUNT, CONFIG_MAP, SECRET, SERVICE, DEPLOYMENT]) await world.delete(kind, MAIN)
  await world.delete(CLUSTER_ROLE_BINDING, ROLE)
  await world.delete(INGRESS_CLASS, 'nginx')
  t.strictSame([await children(), await subjects()], [ALL_CHILDREN, [MAIN]])
  t.ok(await world.get(INGRESS_CLASS, 'nginx'))
  t.strictSame(await idleWrites(), [])
})

t.test('after a change of type, the old workload serves until the new one has rolled out', async (t) => {
  const { world, children, container } = await ingressWorld(t)
  const workloads = async () => (await children()).slice(4)
  await world.apply(controller())
  await new Kubelet(world.kubectl).sync()
  await world.apply(controller(MAIN, { type: 'daemonset', replicas: 3 }))
  await world.advance(60_000)
  t.strictSame(await workloads(), ['Deployment', 'DaemonSet'], 'however slow the workload controller is')
  const starting = { observedGeneration: 1, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1 }
  await world.patch(DAEMON_SET, MAIN, { status: starting }, 'status')
  await world.advance(60_000)
  t.strictSame(await workloads(), ['Deployment', 'DaemonSet'])
  await new Kubelet(world.kubectl).sync()
  await world.settle()
  t.strictSame(await workloads(), ['DaemonSet'])

  await world.apply(controller(MAIN, { type: 'daemonset', nginxDebug: true }))
  t.ok((await container(MAIN, DAEMON_SET)).args.includes('-nginx-debug'), 'a DaemonSet is updated too')
})

t.test('after a change of type, a workload that never had pods goes once the new one exists', async (t) => {
  const { world, children } = await ingressWorld(t)
  await world.apply(controller())
  world.intercept = (call, send) =>
    call.write && call.name.includes(DAEMON_SET.resource) ? Promise.reject(new Error('no answer')) : send()
  await world.apply(controller(MAIN, { type: 'daemonset' }))
  t.strictSame((await children()).slice(4), ['Deployment'])
  world.intercept = (_call, send) => send()
  await world.resync()
  t.strictSame((await children()).slice(4), ['DaemonSet'])
})

t.test('the self-signed Secret is renewed before it expires', async (t) => {
  const { world, said } = await ingressWorld(t)
  const read = async () => {
    const live = await world.get(SECRET, MAIN)
    t.equal(keyPairProblem(secretValue(live, 'tls.crt'), secretValue(live, 'tls.key')), undefined)
    return new X509Certificate(secretValue(live, 'tls.crt'))
  }
  await world.apply(controller())
  const first = await read()
  t.fits(first, { subject: /O=NGINX Inc/, subjectAltName: 'DNS:example.com' })
  await world.advance(330 * DAY)
  t.equal((await read()).serialNumber, first.serialNumber)
  await world.advance(10 * DAY)
  t.ok(Date.parse((await read()).validTo) > world.clock.now() + 350 * DAY, 'with no event and no resync')
  t.equal((await said('SecretUpdated')).length, 1)

  await world.patch(SECRET, MAIN, { data: secretData({ 'tls.key': 'broken' }) })
  t.match((await read()).subject, /NGINX Inc/, 'a broken one is made anew')
  await world.patch(SECRET, MAIN, { data: secretData(await pairFor('CN=shop', world.clock.now())) })
  await world.advance(400 * DAY)
  t.equal((await read()).subject, 'CN=shop', "the user's own certificate is never replaced")
})

t.test("a user's certificate that is put in by halves is reported, and not overwritten", async (t) => {
  const { world, said } = await ingressWorld(t)
  const pair = secretData(await pairFor('CN=shop', world.clock.now()))
  for (const [name, first, second] of [
    ['a', 'tls.crt', 'tls.key'],
    ['b', 'tls.key', 'tls.crt'],
  ]) {
    const where = `edge/${name}`
    await world.apply(controller(where))
    await world.patch(SECRET, where, { data: { [first]: pair[first] } })
    t.fits(await said('SecretUnusable', name), [/tls.key is not the key of tls.crt/])
    await world.patch(SECRET, where, { data: { [second]: pair[second] } })
    t.ok(Object.entries((await world.get(SECRET, where)).data).every(([file, content]) => content === pair[file]))
  }
  await world.patch(SECRET, 'edge/a', { data: { 'tls.crt': '' } })
  t.match(new X509Certificate(secretValue(await world.get(SECRET, 'edge/a'), 'tls.crt')).subject, /NGINX Inc/)
})

t.test("a Secret with another key's mark is left alone", async (t) => {
  const { world } = await ingressWorld(t)
  await world.apply(controller())
  const edit = { metadata: { annotations: { 'gatehouse.dev/key': 'another/key' } }, data: { 'tls.crt': '' } }
  await world.patch(SECRET, MAIN, edit)
  t.fits(await world.get(SECRET, MAIN), edit)
})

t.test('other default Secrets', async (t) => {
  const { world, said, children, deployed } = await ingressWorld(t, { runners: [] })
  await world.apply(controller())
  await world.apply(controller(MAIN, { defaultSecret: MAIN }))
  t.ok(await world.get(SECRET, MAIN), 'ours stays while it is named')
  await world.apply(controller(MAIN, { defaultSecret: 'edge/missing' }))
  t.fits(await said('SecretUnusable'), [/edge\/missing as spec.defaultSecret: it does not exist/])
  t.notOk(await world.get(SECRET, MAIN))

  const [theirs] = await world.apply(secret('edge/byo', await pairFor('CN=shop', Date.now()), 'kubernetes.io/tls'))
  await world.apply(controller('edge/byo'))
  t.equal(await deployed('edge/byo'), true)
  await world.delete(NIC, 'edge/byo')
  t.strictSame(await children('edge/byo'), ['Secret'])
  t.equal((await world.get(SECRET, 'edge/byo')).metadata.resourceVersion, theirs.metadata.resourceVersion)
})

t.test('what the API server refuses is an Event, and hurts no other resource', async (t) => {
  const { world, said, deployed } = await ingressWorld(t)
  await world.apply(controller(MAIN, { service: { extraLabels: { 'not valid': 'x' } } }), controller('edge/good'))
  t.fits(await said('ApplyFailed'), [/^Service main: .*not valid/])
  t.strictSame([await deployed(), await deployed('edge/good')], [false, true])
  await world.apply(controller())
  t.equal(await deployed(), true)
})

t.test('both finalizer names are taken off, even with the binding gone', async (t) => {
  const { world } = await ingressWorld(t)
  await world.apply(controller(MAIN, {}, { finalizers: [FIRST_FINALIZER, 'example.com/theirs'] }))
  await world.kubectl.delete(CLUSTER_ROLE_BINDING, ROLE)
  await world.delete(NIC, MAIN)
  t.strictSame((await world.get(NIC, MAIN)).metadata.finalizers, ['example.com/theirs'])
})

t.test('an orphaning delete leaves the children, but not the rights', async (t) => {
  const { world, children, subjects } = await ingressWorld(t)
  await world.apply(controller())
  const body = { propagationPolicy: 'Orphan' }
  await world.kubectl.api.request({ method: 'DELETE', path: pathOf(NIC, 'edge', 'main'), body })
  await world.settle()
  t.strictSame([await children(), await subjects()], [ALL_CHILDREN, []])
  t.strictSame((await world.get(NIC, MAIN)).metadata.finalizers, ['orphan'])
})

t.test("on the operator's CRD", { skip: !existsSync(UPSTREAM) && "the operator's CRD is not at hand" }, async (t) => {
  const context = await ingressWorld(t)
  await context.world.kubectl.apply(readFileSync(UPSTREAM, 'utf8'))
  context.world.cluster.forgetInstallation()
  const { spec } = await context.world.get(CRD, 'nginxingresscontrollers.k8s.nginx.org')
  t.notOk(spec.versions[0].additionalPrinterColumns, 'it has replaced ours')
  await fromCreationToDeletion(t, context)
})

t.test('a terminating namespace, which takes our Role with it', async (t) => {
  const { world, children, subjects } = await ingressWorld(t, { settings: { namespaces: ['edge', 'doomed'] } })
  await world.apply(controller(), controller('doomed/main'))
  await world.delete(NAMESPACE, 'doomed')
  t.strictSame(await subjects(), [MAIN])
  const { writes } = await world.counting(() => world.delete(SERVICE, 'doomed/main'))
  t.strictSame(writes, [], 'nothing is made again')
  t.notOk((await children('doomed/main')).includes('Service'))

  await world.kubectl.delete(ROLE_BINDING, 'doomed/gatehouse')
  await world.delete(NIC, 'doomed/main')
  t.notOk(await world.get(NIC, 'doomed/main'), 'the finalizer is not stranded')
  t.notMatch(JSON.stringify(await world.records()), /doomed/)
})
