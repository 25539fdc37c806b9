// Every pod here runs its own scripts, with curl, nginx, the API server and its ServiceAccount's token.
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { echoes, keepAliveLoad, openSocket } from '../../infra/sandbox/gateway/traffic.ts'
import { Kubectl } from '../../infra/sandbox/kubectl.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { DIRECTORIES } from '../../lib/controllers/nginx-gateway/reload/containers.ts'
import { CONFIG_MAP, DEPLOYMENT, ROLE, SECRET } from '../../lib/kube/kinds.ts'
import { toolsOf } from '../hosts/tools.js'
import { configMap, secret } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { begin, replyTo } from './client.js'
import { gateway, HTTP, httpRoute, https, keyPair, nginxProxy, tlsSecret, to } from './manifests.js'
import { mounted, unpacked } from './mounted.js'
import { planThenRun } from './operator.js'
import { answerOf, edge, HOST, loadedBy, loaderOf, REPORTS, servingWorld, shop, workPath } from './reloading.js'
import { gatewayWorld, messageOf } from './setup.js'

const SECURE = edge({ listeners: [HTTP, https('secure', 'tls')] })

t.test('routes, listeners and certificates change in the same pod, which says what it serves', async (t) => {
  const { world, runner, pod, ask, door, reports, programmed, isSilent } = await servingWorld(t)
  const upload = begin(door('edge', 80), '/', { method: 'POST', headers: { expect: '100-continue' } })
  await once(upload, 'continue')

  const [planned, taken] = await planThenRun(world, shop('api'))
  t.strictSame(planned, taken, 'the plan lists the steps')
  t.equal((await ask('/')).answer, 'api')
  t.equal((await replyTo(upload.end('late'))).answer, 'web', 'a request in flight is finished')

  for (const name of ['first', 'renewed']) {
    await world.apply(tlsSecret('tls', await keyPair(name)), SECURE)
    t.fits(await ask('/', { sni: HOST }), { answer: 'api', certificate: name })
  }
  t.equal(runner.pod('default/edge'), pod)
  t.equal((await world.get(DEPLOYMENT, 'edge-nginx')).metadata.generation, 1)
  const [, version] = /^True\/Programmed: The pods serve the configuration (.*)/.exec(await programmed())
  t.strictSame(await reports(), { [pod.options.name]: `serving ${version}` })
  await isSilent(t)

  await world.apply(edge())
  const { data } = await mounted(world)
  t.strictSame([Object.keys(data), unpacked(data.current)], [['current'], 'nginx.conf\n'], 'no unused key is kept')
})

t.test('50 route edits under keep-alive load fail no request and drop no WebSocket', async (t) => {
  const { world, pod, door } = await servingWorld(t)
  await world.apply(httpRoute('all', [to('web')]))
  const stop = keepAliveLoad(door('edge', 80))
  t.teardown(stop)
  const sockets = []
  const answers = []
  const backends = Array.from({ length: 50 }, (_, i) => (i % 2 ? 'web' : 'api'))
  for (const backend of backends) {
    sockets.push(await openSocket(door('edge', 80)))
    await world.apply(shop(backend))
    answers.push(await answerOf(pod))
    // nginx closes a WebSocket that is silent for a minute, reload or not.
    await Promise.all(sockets.map(echoes))
  }
  const { sent, reused, failures } = await stop()
  t.strictSame(answers, backends, 'each edit is served once it is reported')
  t.strictSame(failures, [], `none of ${sent} requests fails`)
  t.ok(reused > sent / 2, `${reused} of them found a connection open`)
  t.strictSame(await Promise.all(sockets.map(echoes)), Array(50).fill(true))
  for (const socket of sockets) socket.terminate()
})

t.test('edits that arrive during a reload become one', async (t) => {
  const { world, runner, pod, programmed } = await servingWorld(t)
  runner.patience = 0
  process.kill(loaderOf(pod), 'SIGSTOP')
  for (const backend of ['api', 'web', 'api']) await world.apply(shop(backend))
  t.match(await programmed(), /^False\/Pending: The pod edge-nginx-\w+ has not yet reported the configuration 4-/)
  const inbox = pod.containers.path('nginx', `${DIRECTORIES.INBOX}/current`)
  await until('the last edit to arrive', () => readFileSync(inbox, 'latin1').startsWith('4-'))

  process.kill(loaderOf(pod), 'SIGCONT')
  await pod.caughtUp(60_000)
  await world.settle()
  t.strictSame([loadedBy(pod), await answerOf(pod)], [[1, 4], 'api'])
  t.match(await programmed(), /^True/)
})

t.test('an old worker keeps its files while it lives', async (t) => {
  const { world, pod, door } = await servingWorld(t)
  await world.apply(httpRoute('all', [to('web')]), tlsSecret('tls', await keyPair('first')), SECURE)
  const keysOnDisk = () => readdirSync(workPath(pod, 'files'), { recursive: true }).filter((it) => it.endsWith('.key'))
  const [first] = keysOnDisk()
  const socket = await openSocket(door('edge', 80))
  await world.apply(tlsSecret('tls', await keyPair('second')))
  await world.apply(shop('api'))
  t.ok(keysOnDisk().length === 2 && keysOnDisk().includes(first))

  socket.terminate()
  let edits = 0
  await until('a reload to remove the old key', async () => {
    await world.apply(shop(edits++ % 2 ? 'api' : 'web'))
    return !keysOnDisk().includes(first)
  })
  t.equal(keysOnDisk().length, 1)
})

t.test('an old worker is ended after workerShutdownTimeout', async (t) => {
  const { world, door } = await servingWorld(t, { settings: { workerShutdownTimeout: '1s' } })
  await world.apply(httpRoute('all', [to('web')]))
  const socket = await openSocket(door('edge', 80))
  await world.apply(shop('api'))
  // It never idles, so no other timeout can be what ends it.
  await until('the WebSocket to be cut', async () => !(await echoes(socket)))
  const fresh = await openSocket(door('edge', 80))
  t.ok(await echoes(fresh))
  fresh.terminate()
})

t.test('Programmed, and the health of a new host, wait for every ready pod', async (t) => {
  const { world, pod, mountPod, programmed } = await servingWorld(t)
  const { healths } = toolsOf(world)
  const second = await mountPod()
  await second.start()
  await second.caughtUp(60_000)
  await second.containers.kill('follower')
  await world.apply(shop('api'))
  t.match(await programmed(), /^True/, 'a pod that is not ready does not count')

  await second.object.setReady()
  await world.apply(httpRoute('new', [to('web')], { hostnames: ['new.example.com'] }))
  t.fits(await programmed(), containing(`False/Pending: The pod ${second.options.name} has not yet reported`))
  t.strictSame([await answerOf(pod), await answerOf(second)], ['api', 'web'])
  t.strictSame(await healths(), { [HOST]: 'ready', 'new.example.com': 'waiting' })

  await second.start(['follower'])
  await second.caughtUp(60_000)
  await world.settle()
  t.match(await programmed(), /^True/)
  t.strictSame([await answerOf(second), await healths()], ['api', { [HOST]: 'ready', 'new.example.com': 'ready' }])
})

t.test('reports are only text, are repeated when lost, and go after their pods', async (t) => {
  const { world, pod, podObject, reports, programmed, isSilent } = await servingWorld(t)
  const { name } = pod.options
  const own = await reports()
  const version = own[name].split(' ')[1]
  const say = (data) => world.patch(CONFIG_MAP, REPORTS, { data })

  const other = await podObject()
  await say({ [other.name]: `serving none refused ${version} \u001b[2Jone\ntwo${'!'.repeat(5000)}` })
  t.match(await programmed(), /^False\/Invalid: .* says: \[2Jone two!{1,400}$/)
  await other.delete()
  await world.resync()
  t.match(await programmed(), /^True/, 'a pod that is gone has no say')
  await world.apply(shop('api'))
  t.strictSame(Object.keys(await reports()), [name], 'its report goes with the next version')
  await say(Object.fromEntries(Array.from({ length: 17 }, (_, i) => [`gone-${i}`, 'serving none'])))
  t.strictSame(Object.keys(await reports()), [name], 'many go at once')

  const before = await reports()
  await world.delete(CONFIG_MAP, REPORTS)
  t.strictSame(await reports(), before)
  await world.delete(SECRET, (await mounted(world)).metadata.name)
  t.strictSame([await reports(), loadedBy(pod)], [before, [1, 2]], 'a Secret that is made again has the same version')
  t.match(await programmed(), /^True/)
  await isSilent(t)
})

t.test('only the follower has the token, and it opens two objects', async (t) => {
  const { world, pod } = await servingWorld(t)
  const { spec } = pod.options
  const [nginx, follower] = spec.containers
  const { name: account } = spec.volumes.find(({ projected }) => projected)
  const shared = nginx.volumeMounts.filter(({ name }) => follower.volumeMounts.some((it) => it.name === name))
  t.strictSame([spec.automountServiceAccountToken, spec.shareProcessNamespace], [false, undefined])
  t.notOk(nginx.volumeMounts.some(({ name }) => name === account))
  t.fits(shared, [{ readOnly: true }, { readOnly: true }], 'nginx can write nothing that the follower reads')

  await world.kubectl.apply(secret('other', { a: 'b' }), configMap('other', {}))
  const { server, tls } = world.cluster.plane
  const token = readFileSync(pod.containers.path('follower', `${DIRECTORIES.ACCOUNT}/token`), 'utf8')
  const asPod = new Kubectl({ server, token, ca: tls.cert })
  t.teardown(() => asPod.api.close())
  const own = (await mounted(world)).metadata.name
  const { status } = await asPod.api.request({
    method: 'POST',
    path: '/apis/authorization.k8s.io/v1/selfsubjectrulesreviews',
    body: { spec: { namespace: 'default' } },
  })
  t.strictSame(
    status.resourceRules.filter(({ resources }) => !resources[0].startsWith('selfsubject')),
    [
      { verbs: ['get'], apiGroups: [''], resources: ['secrets'], resourceNames: [own] },
      { verbs: ['watch', 'patch'], apiGroups: [''], resources: ['configmaps'], resourceNames: [REPORTS] },
    ],
  )
  await t.rejects(asPod.get(SECRET, 'other'), { status: 403 })
  await t.rejects(asPod.patch(SECRET, own, { data: {} }), { status: 403 })
  await t.rejects(asPod.patch(CONFIG_MAP, 'other', { data: {} }), { status: 403 })
})

t.test("no Role opens someone else's object of the same name", async (t) => {
  const { world, names, status } = await gatewayWorld(t, { nginx: false })
  await world.apply(configMap(REPORTS, { theirs: 'yes' }), gateway())
  t.fits(messageOf(await status(), 'Programmed'), containing(`ConfigMap default/${REPORTS} exists and is not ours`))
  t.strictSame([await names(ROLE), (await world.get(CONFIG_MAP, REPORTS)).data], [[], { theirs: 'yes' }])
})

t.test("an annotation with the name of the Secret's key is not taken for it", async (t) => {
  const { world, runner, ask } = await gatewayWorld(t)
  const annotations = { current: 'AAAA', note: '","current":"AAAA"' }
  await world.apply(gateway('edge', { infrastructure: { annotations } }), shop('web'))
  await world.apply(shop('api'))
  t.strictSame([(await ask('/')).answer, loadedBy(runner.pod('default/edge'))], ['api', [1, 2]])
})

t.test('a new readiness port is for new pods: the old ones would fail their probe', async (t) => {
  const { world, runner, pod, names, programmed } = await servingWorld(t)
  const { kubelet } = world
  world.kubelet = undefined
  await world.apply(
    nginxProxy('own', { kubernetes: { deployment: { container: { readinessProbe: { port: 9000 } } } } }),
  )
  await until('the old pod to be turned away', () => pod.containers.log('follower').includes('403'))
  t.strictSame([loadedBy(pod), await answerOf(pod), (await names(SECRET)).length], [[1], 'web', 2])
  t.match(await programmed(), /being rolled out/)

  world.kubelet = kubelet
  await world.settle()
  t.strictSame([runner.pod('default/edge').ports.has(9000), (await names(SECRET)).length], [true, 1])
  t.match(await programmed(), /^True/)
})
