import { existsSync } from 'node:fs'
import { mkdtemp, readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { setTimeout as pause } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import colors from 'picocolors'
import { destination } from 'pino'
import { startService } from '../../lib/app/service.ts'
import type { ClusterSettings } from '../../lib/config/cluster.ts'
import { loadConfig } from '../../lib/config/load.ts'
import { modulesFor } from '../../lib/controllers/index.ts'
import { resync, type Runtime } from '../../lib/engine/index.ts'
import { ControlPlane, randomToken } from './control-plane.ts'
import type { Demo } from './demos/demo.ts'
import { DEMOS } from './demos/index.ts'
import { giveEndpoints } from './endpoints.ts'
import { install } from './install.ts'
import { Kubelet } from './kubelet.ts'
import { goOffline } from './offline.ts'
import { freePort } from './processes.ts'

const CLUSTER = 'sandbox'
const SETTLING_TIME = 60_000

type Defer = (cleanUp: () => Promise<unknown>) => void

interface World {
  plane: ControlPlane
  demos: Demo[]
  kubelet: Kubelet
  runtime: Runtime
  admin: { url: string; token: string }
}

const print = (line = '') => process.stdout.write(`${line}\n`)

/** This file runs from the source tree, and from `dist/`. */
function examplePath(name: string): string {
  let directory = dirname(fileURLToPath(import.meta.url))
  while (!existsSync(join(directory, 'examples')) && directory !== dirname(directory)) directory = dirname(directory)
  return join(directory, 'examples', name)
}

async function build(directory: string, defer: Defer): Promise<World> {
  const plane = await ControlPlane.prepare(directory)
  defer(() => plane.stop())
  const demos: Demo[] = []
  for (const start of DEMOS) {
    const demo = await start(plane)
    defer(() => demo.close())
    demos.push(demo)
  }

  const [adminToken, webhookToken, hookPort] = [randomToken(), randomToken(), await freePort()]
  const sections = Object.fromEntries(demos.flatMap((demo) => Object.entries(demo.sections)))
  const clusters = { [CLUSTER]: { kubeconfig: 'gatehouse.kubeconfig', webhookToken, ...sections } }
  const config = await loadConfig(await plane.write('gatehouse.yaml', { adminToken, clusters }))
  const settings = config.clusters[CLUSTER] as ClusterSettings
  const modules = modulesFor(settings)

  print('Starting etcd, kube-apiserver and kube-controller-manager ...')
  const watched = modules.flatMap(({ routing }) => routing.watches)
  await plane.start({ url: `https://127.0.0.1:${hookPort}/hooks/${CLUSTER}/audit`, token: webhookToken, watched })
  await plane.writeKubeconfig('gatehouse.kubeconfig', await install(plane.kubectl, modules, settings.namespace))
  await plane.startControllerManager()

  const service = await startService(config, { logTo: destination({ dest: plane.path('gatehouse.log'), sync: true }) })
  defer(() => service.close())
  // The API server sends its token over TLS only; a browser is happier without a self-signed certificate.
  await service.listen({ host: '127.0.0.1', port: hookPort, tls: { certFile: 'tls.crt', keyFile: 'tls.key' } })
  const url = await service.listen({ host: '127.0.0.1', port: 0 })

  const kubelet = new Kubelet(
    plane.kubectl,
    demos.flatMap(({ runners = [] }) => runners),
  )
  defer(() => kubelet.close())
  print('Applying examples/ ...')
  for (const example of demos.flatMap(({ examples }) => examples))
    await plane.kubectl.apply(await readFile(examplePath(example), 'utf8'))
  await giveEndpoints(plane.kubectl)
  return { plane, demos, kubelet, runtime: service.runtime, admin: { url, token: adminToken } }
}

function welcome({ plane, demos, admin }: World): void {
  const { kubectl = 'kubectl', controllerManager } = plane.tools
  print(`
${colors.bold('The sandbox is running.')}
  Real:       etcd, kube-apiserver and its audit webhook, ${controllerManager ? 'kube-controller-manager, ' : ''}Gatehouse
  Simulated:  ${['DynamoDB (embedded)', 'the kubelet and the endpoints of Services (no container runs)', ...demos.flatMap(({ simulated }) => simulated)].join('\n              ')}

  Admin URL:    ${admin.url}/admin/
  Admin token:  ${admin.token}
  Config:       ${plane.path('gatehouse.yaml')}
  Log:          ${plane.path('gatehouse.log')}

In another terminal:
  export KUBECONFIG=${plane.path('admin.kubeconfig')}
  ${kubectl} apply -f ${examplePath('try/blog.yaml')}

Changes appear below. Ctrl-C stops and removes everything.`)
}

/** Prints what is new or gone in each demo's report, and returns whether all have settled. */
function reporter(demos: Demo[]): () => Promise<boolean> {
  const shown = new Map<Demo, Set<string>>()
  let heading: string | undefined
  return async () => {
    let settled = true
    for (const demo of demos) {
      const report = await demo.report()
      const [before, now] = [shown.get(demo) ?? new Set<string>(), new Set(report.lines)]
      const gone = [...before].filter((line) => !now.has(line)).map((line) => colors.dim(`  - ${line}`))
      const news = [...gone, ...report.lines.filter((line) => !before.has(line)).map((line) => `  + ${line}`)]
      if (news.length > 0 && heading !== demo.title) print(`\n${colors.bold((heading = demo.title))}`)
      news.forEach((line) => print(line))
      shown.set(demo, now)
      settled &&= report.settled
    }
    return settled
  }
}

/** Runs a whole local world until `stop` resolves, and leaves nothing behind. */
export async function runSandbox(stop: Promise<void>): Promise<void> {
  goOffline()
  const stopping = new AbortController()
  void stop.then(() => {
    stopping.abort()
  })
  const directory = await mkdtemp(join(tmpdir(), 'gatehouse-'))
  const cleanUps: (() => Promise<unknown>)[] = [() => rm(directory, { recursive: true, force: true, maxRetries: 5 })]
  try {
    const world = await build(directory, (cleanUp) => cleanUps.unshift(cleanUp))
    const report = reporter(world.demos)
    let welcomeAt = Date.now() + SETTLING_TIME
    while (!stopping.signal.aborted) {
      await giveEndpoints(world.plane.kubectl)
      await world.kubelet.sync()
      if (((await report()) && welcomeAt < Infinity) || Date.now() > welcomeAt) {
        // The first resync came before the examples had their endpoints.
        for (const target of world.runtime.targets) await resync(world.runtime, target)
        welcome(world)
        welcomeAt = Infinity
      }
      await pause(200)
    }
  } finally {
    for (const cleanUp of cleanUps) await cleanUp().catch(console.error)
  }
}
