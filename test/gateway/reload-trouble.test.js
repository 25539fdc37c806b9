// What a pod that reloads does when nginx, the API server, its image or one of its own processes lets it down.
import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { mkdtemp, rm, symlink, utimes } from 'node:fs/promises'
import { createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { backendAt } from '../../infra/sandbox/gateway/echo.ts'
import { ReloadingPod } from '../../infra/sandbox/gateway/reloading-pod.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { busyboxProgram, findProgram } from '../../infra/sandbox/tools.ts'
import { pack } from '../../lib/controllers/nginx-gateway/reload/bundle.ts'
import { DIRECTORIES } from '../../lib/controllers/nginx-gateway/reload/containers.ts'
import { DEPLOYMENT } from '../../lib/kube/kinds.ts'
import { toolsOf } from '../hosts/tools.js'
import t from '../support/tap.js'
import { HTTP, httpRoute, https, keyPair, tlsSecret, to } from './manifests.js'
import {
  ACCEPTED,
  answerOf,
  edge,
  HOST,
  loadedBy,
  loaderOf,
  REFUSED,
  servingWorld,
  shop,
  untilAnswer,
} from './reloading.js'
import { gatewayWorld, messageOf } from './setup.js'

const WORDS = /says: 1 worker_connections are not enough for \d+ listening sockets/

async function restart(pod, container) {
  await pod.containers.kill(container)
  await pod.start([container])
}

t.test('a configuration that nginx refuses leaves the last good one serving, and says why', async (t) => {
  const { world, pod, mountPod, programmed, isSilent } = await servingWorld(t)
  const { host, healths } = toolsOf(world)
  await world.apply(shop('api'))
  await world.apply(REFUSED, shop('web'))
  await world.apply(httpRoute('new', [to('web')], { hostnames: ['new.example.com'] }))
  t.equal(await answerOf(pod), 'api')
  t.match(await programmed(), /^False\/Invalid: nginx refuses the configuration/)
  t.fits(await programmed(), WORDS)
  t.fits((await world.events('edge', 'Invalid'))[0], { type: 'Warning', message: WORDS })
  t.strictSame(await healths(), { [HOST]: 'ready', 'new.example.com': 'failing' })
  t.fits(await host(HOST), { outdated: { code: 'ConfigurationRefused', message: WORDS } })
  await isSilent(t)

  await restart(pod, 'nginx')
  t.equal(await answerOf(pod), 'api', 'a restarted container serves it too, and not the older mounted copy')
  const second = await mountPod()
  await second.start()
  t.equal(await answerOf(second), 'api', 'so does a new pod, two refused versions later')

  await world.apply(ACCEPTED)
  await untilAnswer(second, 'web')
  t.equal(await answerOf(pod), 'web')
  await second.caughtUp(60_000)
  await world.settle()
  t.match(await programmed(), /^True/)
})

t.test('a refusal that only the running nginx can give is reported too', async (t) => {
  const { world, pod, programmed } = await servingWorld(t)
  const squatter = createServer().listen(0, pod.address)
  t.teardown(() => squatter.close())
  await once(squatter, 'listening')
  pod.ports.set(81, squatter.address().port)
  await world.apply(edge({ listeners: [HTTP, { ...HTTP, name: 'taken', port: 81 }] }), shop('api'))
  t.match(await programmed(), /^False\/Invalid: .* says: bind\(\) to .* in use/)
  t.equal(await answerOf(pod), 'web')

  await t.rejects(restart(pod, 'nginx'), /still could not bind/)
  await restart(pod, 'nginx')
  t.equal(await answerOf(pod), 'web', 'a container that died of it starts with the last good one')
})

t.test('a pod with nothing that nginx takes says why, and waits', async (t) => {
  const { world, status } = await gatewayWorld(t)
  await world.apply(REFUSED, edge(), shop('web'))
  t.fits(messageOf(await status(), 'Programmed'), WORDS)
  t.fits(await toolsOf(world).host(HOST), { health: 'failing', cause: { code: 'ConfigurationRefused' } })

  const { spec } = (await world.kubectl.list(DEPLOYMENT, 'default'))[0].spec.template
  const pod = await ReloadingPod.mount({
    plane: world.cluster.plane,
    namespace: 'default',
    name: 'waiting',
    spec,
    locate: backendAt,
  })
  t.teardown(() => pod.stop())
  await t.rejects(pod.start(), /not enough/)
  await world.apply(ACCEPTED)
  await t.resolves(untilAnswer(pod, 'web'), 'it starts with the next version')
})

t.test('while the API server is down, pods start from the mounted copy, and an older one never wins', async (t) => {
  const { world, pod, mountPod } = await servingWorld(t)
  const [stale, remounted] = [await mountPod(), await mountPod()]
  await remounted.start()
  await remounted.containers.kill('follower')
  await world.apply(shop('api'))
  await remounted.containers.remount()

  await world.cluster.restart(async () => {
    await stale.start()
    t.equal(await answerOf(stale), 'web', 'a new pod serves')
    await remounted.start(['follower'])
    await t.resolves(untilAnswer(remounted, 'api'), 'a newer mounted copy is taken')

    const failures = () => pod.containers.log('follower').split('curl: (7)').length
    await restart(pod, 'follower')
    const before = failures()
    await until('the follower to try twice', () => failures() >= before + 2)
    await restart(pod, 'nginx')
    t.strictSame([await answerOf(pod), loadedBy(pod)], ['api', [1, 2, 2]], 'an older one is not')
    t.ok(await pod.containers.isLive('follower'), 'the outage fails no liveness probe')
  })
  await t.resolves(untilAnswer(stale, 'api'), 'the new pod catches up afterwards')
})

t.test('liveness fails when a loop has died or is stuck', async (t) => {
  const { pod } = await servingWorld(t)
  const { containers } = pod
  t.strictSame([await containers.isLive('nginx'), await containers.isLive('follower')], [true, true])
  process.kill(loaderOf(pod), 'SIGKILL')
  await t.resolves(until('the probe to fail', async () => !(await containers.isLive('nginx'))))
  const longAgo = new Date(Date.now() - 301_000)
  await containers.kill('follower')
  await utimes(containers.path('follower', `${DIRECTORIES.SCRATCH}/alive`), longAgo, longAgo)
  t.notOk(await containers.isLive('follower'))
})

const busybox = await busyboxProgram().catch(() => undefined)
const withBusybox = { skip: !busybox && 'BusyBox is not on PATH, and apt cannot fetch it' }

/** The programs of an Alpine image. */
async function alpine(t, ...more) {
  const directory = await mkdtemp(join(tmpdir(), 'gatehouse-image-'))
  t.teardown(() => rm(directory, { recursive: true }))
  for (const applet of execFileSync(busybox, ['--list'], { encoding: 'utf8' }).trim().split('\n'))
    await symlink(busybox, join(directory, applet))
  for (const name of more) await symlink(findProgram(name), join(directory, name))
  return directory
}

t.test('the scripts work with BusyBox', withBusybox, async (t) => {
  const { world, pod, ask, programmed } = await servingWorld(t, { programs: await alpine(t, 'curl') })
  await world.apply(
    tlsSecret('tls', await keyPair('shop')),
    edge({ listeners: [HTTP, https('s', 'tls')] }),
    shop('api'),
  )
  t.fits(await ask('/', { sni: HOST }), { answer: 'api', certificate: 'shop' })
  t.match(await programmed(), /^True/)
  await world.apply(REFUSED)
  t.fits(await programmed(), WORDS)
  t.strictSame([await pod.containers.isLive('nginx'), await pod.containers.isLive('follower')], [true, true])
  t.equal(pod.containers.log('follower'), '')
})

t.test('an image without curl says so, and the old pod serves on', withBusybox, async (t) => {
  const { world, runner, ask, programmed } = await servingWorld(t)
  runner.programs = await alpine(t)
  await world.reconfigure({ sections: { nginxGateway: { image: { tag: '1.30.4-alpine-slim' } } } })
  await world.resync()
  await world.resync()
  t.match(
    await programmed(),
    /^False\/Pending: .* ended with: The image has no curl, .* nginxGateway.updates to rollout/,
  )
  t.equal((await ask('/')).answer, 'web')
})

t.test('a bundle is bounded, packed and unpacked', async (t) => {
  const packing = (config) => () => pack('1-0000000000-0000000000', { config, files: {} })
  t.doesNotThrow(packing('#'.repeat(15 << 20)))
  t.throws(packing('#'.repeat(16 << 20)), /and a pod takes 16777216/)
  t.throws(packing(randomBytes(1 << 20).toString('base64')), /when compressed, and a Secret holds 1048576/)
})
