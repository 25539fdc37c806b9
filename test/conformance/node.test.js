import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { ControlPlane } from '../../infra/sandbox/control-plane.ts'
import { AddressBlock } from '../../infra/sandbox/node/addresses.ts'
import { SimulatedNode, WORKLOAD_CONTROLLERS } from '../../infra/sandbox/node/node.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { controlPlaneTools } from '../../infra/sandbox/tools.ts'
import { pathOf } from '../../lib/kube/api.ts'
import { DAEMON_SET, POD, SERVICE } from '../../lib/kube/kinds.ts'
import { send } from '../gateway/client.js'
import t from '../support/tap.js'

const skip = !(await controlPlaneTools()).controllerManager && 'there is no kube-controller-manager'

const workload = (kind, name, container, volumes) => ({
  apiVersion: 'apps/v1',
  kind,
  metadata: { name },
  spec: {
    selector: { matchLabels: { app: name } },
    template: {
      metadata: { labels: { app: name } },
      spec: { containers: [{ name, image: 'example.com/echo-basic:v1', ...container }], volumes },
    },
  },
})

const balanced = (name, port) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name },
  spec: { type: 'LoadBalancer', selector: { app: name }, ports: [port] },
})

async function startNode(t) {
  const directory = await mkdtemp(join(tmpdir(), 'gatehouse-test-'))
  const addresses = await AddressBlock.claim()
  const plane = await ControlPlane.prepare(directory, addresses.serviceRange)
  const node = new SimulatedNode(plane, addresses)
  t.teardown(async () => {
    await node.stop()
    await plane.stop()
    addresses.release()
    await rm(directory, { recursive: true, force: true, maxRetries: 5 })
  })
  await plane.start()
  await plane.startControllerManager(WORKLOAD_CONTROLLERS)
  await node.start()
  return plane.kubectl
}

t.test('the simulated node', { skip }, async (t) => {
  const kubectl = await startNode(t)
  const podOf = async (app) => (await kubectl.api.list(POD, 'default', { labelSelector: `app=${app}` }))[0]
  const waiting = (app) => until('a reason', async () => (await podOf(app)).status.containerStatuses[0].state.waiting)
  const addressesOf = (name) =>
    until('an address', async () => {
      const { spec, status } = await kubectl.get(SERVICE, name)
      return [spec.clusterIP, status.loadBalancer.ingress[0].ip]
    })

  await t.test('a pod waits for its volume, serves through its Service, has a log, and goes', async (t) => {
    const mount = { volumeMounts: [{ name: 'late', mountPath: '/late' }] }
    await kubectl.apply(
      workload('DaemonSet', 'web', mount, [{ name: 'late', configMap: { name: 'late' } }]),
      balanced('web', { port: 8080, targetPort: 3000 }),
    )
    const doors = (await addressesOf('web')).map((host) => ({ host, port: 8080 }))
    t.match((await waiting('web')).message, /ConfigMap late cannot be mounted/)
    await t.rejects(send(doors[0], '/'), { code: 'ECONNREFUSED' }, 'a Service with no ready endpoint refuses')

    await kubectl.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'late' } })
    const { name } = (await podOf('web')).metadata
    for (const door of doors) t.equal((await until('an answer', () => send(door, '/hello'))).seen.pod, name)
    t.match(await kubectl.api.request({ path: pathOf(POD, 'default', name, 'log') }), /request made to \/hello/)

    await kubectl.delete(DAEMON_SET, 'web')
    await until('the pod to go', async () => !(await podOf('web')))
    await t.rejects(send(doors[1], '/'), { code: 'ECONNREFUSED' })
  })

  await t.test('datagrams are forwarded, and answered from the address that they went to', async (t) => {
    await kubectl.apply(
      workload('Deployment', 'udp', { env: [{ name: 'UDP_ECHO_SERVER', value: '1' }] }),
      balanced('udp', { port: 5300, targetPort: 8080, protocol: 'UDP' }),
    )
    const [, address] = await addressesOf('udp')
    const client = createSocket('udp4').bind(0, '127.0.0.1')
    t.teardown(() => client.close())
    const [reply, from] = await until('a reply', () => {
      client.send('hello', 5300, address)
      return once(client, 'message', { signal: AbortSignal.timeout(200) })
    })
    t.fits(JSON.parse(reply), { request: 'hello', pod: (await podOf('udp')).metadata.name })
    t.fits(from, { address, port: 5300 })
  })

  await t.test('an image with no stand-in never becomes ready', async (t) => {
    await kubectl.apply(workload('Deployment', 'other', { image: 'example.com/other' }))
    t.match((await waiting('other')).message, /no stand-in/)
    t.equal((await podOf('other')).status.phase, 'Pending')
  })
})
