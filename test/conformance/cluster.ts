import { ControlPlane, randomToken } from '../../infra/sandbox/control-plane.ts'
import { install } from '../../infra/sandbox/install.ts'
import type { Applied } from '../../infra/sandbox/kubectl.ts'
import { AddressBlock } from '../../infra/sandbox/node/addresses.ts'
import { SimulatedNode, WORKLOAD_CONTROLLERS } from '../../infra/sandbox/node/node.ts'
import { freePort, startChild, until } from '../../infra/sandbox/processes.ts'
import type { ClusterSettings } from '../../lib/config/cluster.ts'
import { loadConfig } from '../../lib/config/load.ts'
import { modulesFor } from '../../lib/controllers/index.ts'
import type { GatewayClass } from '../../lib/routes/gateway-api/gateway-schema.ts'
import { GATEWAY_CLASS } from '../../lib/routes/gateway-api/kinds.ts'

export type Defer = (cleanUp: () => unknown) => void

export interface Cluster {
  kubeconfig: string
  gatewayClass: string
  /** An address that a Gateway may ask for. */
  freeAddress: string
}

const NAME = 'conformance'
const CLASS = 'nginx'

/** A control plane with the official CRDs, a simulated node, and `gatehouse serve` with no more than its own rights. */
export async function startCluster(directory: string, crds: Applied[], defer: Defer): Promise<Cluster> {
  const addresses = await AddressBlock.claim()
  defer(() => addresses.release())
  const plane = await ControlPlane.prepare(directory, addresses.serviceRange)
  defer(() => plane.stop())
  if (!plane.tools.controllerManager) throw new Error('kube-controller-manager is needed beside kube-apiserver')

  const [webhookToken, port] = [randomToken(), await freePort()]
  const nginxGateway = { gatewayClass: CLASS, crds: { gatewayApi: false } }
  const config = await plane.write('gatehouse.yaml', {
    adminToken: randomToken(),
    listen: { host: '127.0.0.1', port, tls: { certFile: 'tls.crt', keyFile: 'tls.key' } },
    clusters: { [NAME]: { kubeconfig: 'gatehouse.kubeconfig', webhookToken, nginxGateway } },
  })
  const settings = (await loadConfig(config)).clusters[NAME] as ClusterSettings
  const modules = modulesFor(settings)
  const watched = modules.flatMap(({ routing }) => routing.watches)
  await plane.start({ url: `https://127.0.0.1:${port}/hooks/${NAME}/audit`, token: webhookToken, watched })
  await plane.kubectl.apply(...crds)
  await plane.writeKubeconfig('gatehouse.kubeconfig', await install(plane.kubectl, modules, settings.namespace))
  await plane.startControllerManager(WORKLOAD_CONTROLLERS)

  const node = new SimulatedNode(plane, addresses)
  defer(() => node.stop())
  await node.start()

  const serve = ['dist/gatehouse.js', 'serve', '--config', config]
  const gatehouse = startChild(process.execPath, serve, plane.path('gatehouse.log'))
  defer(() => gatehouse.stop())
  await until('Gatehouse to list its features', async () => {
    gatehouse.assertRunning()
    const { status } = (await plane.kubectl.get<GatewayClass>(GATEWAY_CLASS, CLASS)) ?? {}
    return status && 'supportedFeatures' in status
  })
  return { kubeconfig: plane.path('admin.kubeconfig'), gatewayClass: CLASS, freeAddress: addresses.nextPod() }
}
