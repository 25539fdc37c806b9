import { readFile } from 'node:fs/promises'
import colors from 'picocolors'
import { destination } from 'pino'
import { startService } from '../../lib/app/service.ts'
import type { ClusterSettings } from '../../lib/config/cluster.ts'
import { loadConfig } from '../../lib/config/load.ts'
import { modulesFor } from '../../lib/controllers/index.ts'
import { ControlPlane, randomToken } from './control-plane.ts'
import type { Demo } from './demos/demo.ts'
import { DEMOS } from './demos/index.ts'
import { giveEndpoints } from './endpoints.ts'
import { buildFleet } from './fleet.ts'
import { install } from './install.ts'
import { Kubelet } from './kubelet.ts'
import { examplePath, print, runWorld, type Defer, type World } from './lifetime.ts'
import { freePort } from './processes.ts'

const CLUSTER = 'sandbox'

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
  return {
    clusters: [{ kubectl: plane.kubectl, kubelet }],
    demos,
    runtime: service.runtime,
    welcome: welcome(plane, demos, { url, token: adminToken }),
  }
}

function welcome(plane: ControlPlane, demos: Demo[], admin: { url: string; token: string }): string {
  const { kubectl = 'kubectl', controllerManager } = plane.tools
  return `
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

Changes appear below. Ctrl-C stops and removes everything.`
}

/** Runs a whole local world until `stop` resolves, and leaves nothing behind. */
export const runSandbox = (stop: Promise<void>, { fleet = false } = {}): Promise<void> =>
  runWorld(stop, fleet ? buildFleet : build)
