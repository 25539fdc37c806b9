import { until } from '../../infra/sandbox/processes.ts'
import { settingsSchema } from '../../lib/controllers/nginx-ingress/settings.ts'
import { nginxIngress } from '../../lib/controllers/nginx-ingress/index.ts'
import { SCC } from '../../lib/controllers/nginx-ingress/kinds.ts'
import {
  CLUSTER_ROLE,
  CLUSTER_ROLE_BINDING,
  DAEMON_SET,
  INGRESS_CLASS,
  SERVICE,
  SERVICE_ACCOUNT,
} from '../../lib/kube/kinds.ts'
import { approve, planned } from '../gateway/operator.js'
import { configMap, metadata, service } from '../support/manifests.js'
import {
  account,
  ALL_CHILDREN,
  anyCrd,
  binding,
  controller,
  FINALIZER,
  image,
  ingressWorld,
  MAIN,
  may,
  NIC,
  rbac,
  ROLE,
  sections,
} from './setup.js'
import t from '../support/tap.js'

const GATEHOUSE = 'gatehouse-system/gatehouse'

t.test('the image has the rights that 5.x needs', async (t) => {
  const { world } = await ingressWorld(t)
  await world.apply(controller())
  await until('the binding to take effect', () => may(world, MAIN, 'get pods'))
  for (const right of [
    'update pods',
    'watch secrets',
    'watch namespaces',
    'list nodes',
    'list events',
    'watch endpointslices.discovery.k8s.io',
    'create leases.coordination.k8s.io',
    'get replicasets.apps',
    'list ingressclasses.networking.k8s.io',
    'update ingresses.networking.k8s.io/status',
    'watch globalconfigurations.k8s.nginx.org',
    'update transportservers.k8s.nginx.org/status',
    'watch ingresslinks.cis.f5.com',
    'watch dosprotectedresources.appprotectdos.f5.com',
  ])
    t.ok(await may(world, MAIN, right), right)
  for (const right of ['create services', 'update secrets', 'create pods'])
    t.notOk(await may(world, MAIN, right), right)

  await world.reconfigure({ sections: sections({ zoneSync: true }) })
  await world.resync()
  t.ok(await until('the role to take effect', () => may(world, MAIN, 'create services')))
})

t.test('Gatehouse itself has only narrow rights', async (t) => {
  const { world } = await ingressWorld(t)
  for (const [right, scope] of [
    ['get secrets', { namespace: 'default' }],
    ['list secrets', { namespace: 'edge' }],
    ['create deployments.apps', { namespace: 'default' }],
    ['bind clusterroles.rbac.authorization.k8s.io', { name: 'cluster-admin' }],
    ['escalate clusterroles.rbac.authorization.k8s.io', { name: 'gatehouse' }],
    ['create clusterrolebindings.rbac.authorization.k8s.io', { name: 'another' }],
    ['create customresourcedefinitions.apiextensions.k8s.io', { name: 'another.example.com' }],
    ['delete customresourcedefinitions.apiextensions.k8s.io', { name: 'policies.k8s.nginx.org' }],
    ['patch ingressclasses.networking.k8s.io', { name: 'nginx' }],
    ['get namespaces', { name: 'default' }],
  ])
    t.notOk(await may(world, GATEHOUSE, right, scope), right)
  t.ok(await may(world, GATEHOUSE, 'escalate clusterroles.rbac.authorization.k8s.io', { name: ROLE }))
  const { clusterRules } = nginxIngress.configure(settingsSchema.parse({})).installation('gatehouse-system')
  t.notMatch(JSON.stringify(clusterRules), /"namespaces"/, 'no namespace listed is not every namespace')
})

t.test('20 resources created and deleted at once leave exactly the right subjects', async (t) => {
  const { world, subjects, children, idleWrites } = await ingressWorld(t)
  const names = (from, to) =>
    Array.from({ length: to - from }, (_, i) => `${(from + i) % 2 ? 'edge' : 'inner'}/n${Math.floor((from + i) / 2)}`)
  const create = (where) => world.kubectl.apply(controller(where, { defaultSecret: 'tls/default' }))
  const remove = (where) => world.kubectl.delete(NIC, where)
  world.workers = 4
  await world.apply(binding([{ kind: 'Group', name: 'auditors' }, account('other/theirs'), account('edge/stale')]))
  const others = ['auditors', 'other/theirs']

  await Promise.all(names(0, 20).map(create))
  await world.settle()
  t.strictSame(await subjects(), [...names(0, 20), ...others].sort())
  t.strictSame(await idleWrites(), [])

  // These changes, and someone else's, land between a pass's reading of the binding and its writing.
  world.intercept = async (call, send) => {
    if (!call.write || !call.name.includes('clusterrolebindings')) return send()
    world.intercept = (_call, next) => next()
    const { subjects: now } = await world.get(CLUSTER_ROLE_BINDING, ROLE)
    await world.kubectl.patch(CLUSTER_ROLE_BINDING, ROLE, { subjects: [...now, { kind: 'User', name: 'late' }] })
    await Promise.all([...names(5, 10).map(remove), ...names(20, 30).map(create)])
    return send()
  }
  await Promise.all(names(0, 5).map(remove))
  await world.settle()
  t.strictSame(await subjects(), [...names(10, 30), ...others, 'late'].sort())

  await Promise.all(names(10, 30).map(remove))
  await world.settle()
  t.strictSame(await subjects(), [...others, 'late'].sort())
  t.strictSame([await world.kubectl.list(NIC), await children('edge/n7')], [[], []])
})

t.test('only the listed namespaces are honoured', async (t) => {
  const { world, said, children, subjects, idleWrites } = await ingressWorld(t)
  await world.apply(controller('default/outside'))
  await world.resync()
  t.fits(await said('NamespaceNotAllowed', 'outside'), [/nginxIngress\.namespaces/])
  t.equal((await world.events('outside')).length, 1)
  t.strictSame([await children('default/outside'), await world.get(CLUSTER_ROLE, ROLE)], [[], undefined])
  t.notOk((await world.get(NIC, 'default/outside')).metadata.finalizers)

  await world.apply(controller(), controller('inner/main'))
  await world.reconfigure({ sections: sections({ namespaces: ['edge'] }) })
  t.strictSame(await planned(world), ['delete permit inner/main:nginx-ingress-role (held)'])
  await world.resync()
  await world.resync()
  t.strictSame(await subjects(), [MAIN, 'inner/main'], 'unlisting takes no rights by itself')
  t.fits(await said('WithdrawalHeld'), [/until an operator approves/])
  t.strictSame(await idleWrites(), [])
  await approve(world)
  t.strictSame([await subjects(), await children('inner/main')], [[MAIN], ALL_CHILDREN], 'approving does')
  await world.delete(NIC, 'inner/main')
  t.notOk(await world.get(NIC, 'inner/main'))

  await world.apply(controller('default/theirs', {}, { finalizers: [FINALIZER] }))
  await world.delete(NIC, 'default/theirs')
  await world.resync()
  t.strictSame(
    (await world.get(NIC, 'default/theirs')).metadata.finalizers,
    [FINALIZER],
    "another installation's stays",
  )
})

t.test('only the listed repositories are run', async (t) => {
  const { world, said, children, subjects, container, deployed } = await ingressWorld(t)
  const mirrored = controller(MAIN, { image: image('5.5.4', 'registry.example.com/nic') })
  await world.apply(mirrored)
  t.fits(await said('ImageNotAllowed'), [/registry.example.com\/nic .*nginxIngress\.imageRepositories/])
  t.strictSame([await children(), await subjects(), await deployed()], [[], [], false])

  await world.apply(controller())
  await world.apply(mirrored)
  t.equal((await container()).image, 'nginx/nginx-ingress:5.5.4', 'a refused edit changes nothing')
  t.strictSame([await children(), await subjects(), await deployed()], [ALL_CHILDREN, [MAIN], true])

  await world.reconfigure({ sections: sections({ imageRepositories: ['registry.example.com/*'] }) })
  await world.resync()
  t.equal((await container()).image, 'registry.example.com/nic:5.5.4')
  await world.reconfigure({ sections: sections() })
  await world.resync()
  t.strictSame([await subjects(), await deployed()], [[MAIN], true], 'an image that is taken off the list runs on')
  t.strictSame(await planned(world), ['delete permit edge/main:nginx-ingress-role (held)'])
  await approve(world)
  t.strictSame([await subjects(), await deployed()], [[], false], 'and loses its rights once that is approved')
  await world.delete(NIC, MAIN)
  t.strictSame([await children(), await world.get(NIC, MAIN)], [[], undefined])
})

t.test('an object that the resource does not own is never taken over', async (t) => {
  const { world, said, children, subjects } = await ingressWorld(t)
  const labels = { app: 'theirs' }
  const template = { metadata: { labels }, spec: { containers: [{ name: 'c', image: 'x' }] } }
  const workload = (kind, where) => {
    return {
      apiVersion: 'apps/v1',
      kind,
      metadata: metadata(where),
      spec: { selector: { matchLabels: labels }, template },
    }
  }
  const theirs = await world.kubectl.apply(
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: metadata('edge/a') },
    service('edge/b'),
    configMap('edge/c', { mine: 'yes' }),
    workload('Deployment', 'edge/d'),
  )
  const [bystander] = await world.kubectl.apply(workload('DaemonSet', MAIN))
  await world.apply(controller(), ...theirs.map(({ metadata: { name } }) => controller(`edge/${name}`)))
  t.strictSame(await subjects(), [MAIN])
  for (const object of theirs) {
    const where = `edge/${object.metadata.name}`
    t.fits(await said('Conflict', object.metadata.name), [
      `${object.kind} ${where} exists and is not owned by this resource`,
    ])
    t.strictSame(await children(where), [object.kind])
    if (object.kind === SERVICE.kind) continue
    await world.delete(NIC, where)
    t.strictSame(await world.get(await world.kubectl.kindOf(object), where), object)
  }
  t.strictSame(await world.get(DAEMON_SET, MAIN), bystander)
  await world.delete(SERVICE, 'edge/b')
  t.strictSame(await children('edge/b'), ALL_CHILDREN, 'it goes ahead once the way is clear')
})

t.test("a shared object that is someone else's stops everything new", async (t) => {
  const rules = [{ apiGroups: [''], resources: ['persistentvolumes'], verbs: ['get'] }]
  const ingressClass = {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'IngressClass',
    metadata: { name: 'nginx' },
    spec: { controller: 'k8s.io/ingress-nginx' },
  }
  for (const [kind, manifest, message] of [
    [CLUSTER_ROLE, rbac('ClusterRole', { rules }), /ClusterRole nginx-ingress-role exists and is not ours/],
    [CLUSTER_ROLE_BINDING, binding([account('edge/theirs')], 'view'), /grants another role, view/],
    [INGRESS_CLASS, ingressClass, /belongs to k8s.io\/ingress-nginx. Set spec.ingressClass/],
  ]) {
    await t.test(kind.kind, async (t) => {
      const { world, said, children } = await ingressWorld(t)
      const [theirs] = await world.apply(manifest, controller())
      t.fits(await said('Conflict'), [message])
      t.strictSame([await children(), await world.get(kind, theirs.metadata.name)], [[], theirs])
    })
  }
})

t.test("a binding that is someone else's loses only the subjects that we put in", async (t) => {
  const labels = { 'app.kubernetes.io/managed-by': 'Helm' }
  await t.test("its role is Helm's", async (t) => {
    const { world, subjects } = await ingressWorld(t)
    await world.apply(rbac('ClusterRole', { rules: [] }, { labels }), binding([account('edge/helm')]))
    await world.resync()
    t.strictSame(await subjects(), ['edge/helm'], 'with no resource')
    await world.apply(controller())
    await world.delete(NIC, MAIN)
    t.strictSame(await subjects(), ['edge/helm'])
  })
  await t.test('Helm takes it over', async (t) => {
    const { world, subjects, said } = await ingressWorld(t)
    await world.apply(binding([]), controller())
    const taken = { metadata: { labels }, subjects: [account(MAIN), account('edge/helm')] }
    await world.patch(CLUSTER_ROLE_BINDING, ROLE, taken)
    t.fits(await said('Conflict'), [/ClusterRoleBinding nginx-ingress-role exists and is not ours/])
    t.strictSame(await subjects(), ['edge/helm', MAIN], 'the running pods keep their rights')
    await world.delete(NIC, MAIN)
    t.strictSame([await subjects(), await world.get(NIC, MAIN)], [['edge/helm'], undefined])
  })
})

t.test('what cannot be read is kept, rights included', async (t) => {
  const { world, said, children, subjects } = await ingressWorld(t)
  await world.apply(controller())
  world.intercept = (call, send) =>
    call.name.includes(`/edge/${SERVICE_ACCOUNT.resource}`) ? Promise.reject(new Error('no answer')) : send()
  await world.apply(controller('inner/main'))
  t.fits(await said('Unreadable'), [/no answer/])
  t.strictSame([await children(), await subjects()], [ALL_CHILDREN, [MAIN, 'inner/main']])
})

// Last, because the cluster is OpenShift from here on.
t.test('OpenShift: the SCC lists our service accounts only', async (t) => {
  const { world, container, idleWrites } = await ingressWorld(t)
  await world.kubectl.apply(anyCrd(SCC.group, SCC.kind, SCC.resource, SCC.version, 'Cluster'))
  await world.kubectl.kindOf({ apiVersion: 'security.openshift.io/v1', kind: SCC.kind })
  const scc = () => world.get(SCC, 'nginx-ingress-scc')
  const reach = async () => [(await scc()).users.sort(), (await scc()).groups, (await scc()).priority]
  const users = ['system:serviceaccount:edge:main', 'system:serviceaccount:inner:main']

  await world.apply(controller(), controller('inner/main'))
  t.strictSame(await reach(), [users, undefined, undefined])
  t.fits(await scc(), {
    runAsUser: { type: 'MustRunAs', uid: 101 },
    allowPrivilegedContainer: false,
    requiredDropCapabilities: ['ALL'],
    defaultAddCapabilities: ['NET_BIND_SERVICE'],
  })
  t.notOk((await container()).securityContext.seccompProfile)
  t.strictSame(await idleWrites(), [])

  const widened = { groups: ['system:authenticated'], priority: 20, users: ['system:serviceaccount:edge:stale'] }
  await world.patch(SCC, 'nginx-ingress-scc', widened)
  t.strictSame(await reach(), [users, undefined, undefined])
  await world.delete(SCC, 'nginx-ingress-scc')
  await world.delete(NIC, 'inner/main')
  t.strictSame((await scc()).users, [users[0]])
  await world.delete(NIC, MAIN)
  t.strictSame([(await scc()).users, await world.get(NIC, MAIN)], [[], undefined])

  await world.apply(controller(), controller('inner/main'))
  const theirs = { annotations: { 'gatehouse.dev/key': 'another/key' } }
  await world.patch(SCC, 'nginx-ingress-scc', { ...widened, metadata: theirs, users: [...users, ...widened.users] })
  await world.delete(NIC, MAIN)
  t.strictSame(
    await reach(),
    [[...widened.users, users[1]], widened.groups, 20],
    "of someone else's, only our entry is taken",
  )
})
