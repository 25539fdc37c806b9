// Two clusters that both want one host, to try a move and a failover with.
import { mkdir, readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import colors from 'picocolors'
import { destination } from 'pino'
import { stringify } from 'yaml'
import { startService } from '../../lib/app/service.ts'
import { clusterNamed } from '../../lib/app/clusters.ts'
import { loadConfig } from '../../lib/config/load.ts'
import type { Config } from '../../lib/config/schema.ts'
import { modulesFor } from '../../lib/controllers/index.ts'
import type { Runtime } from '../../lib/engine/index.ts'
import { standbysOf } from '../../lib/hosts/holding.ts'
import { all } from '../../lib/support/batches.ts'
import { ControlPlane, randomToken } from './control-plane.ts'
import { install } from './install.ts'
import { Kubelet } from './kubelet.ts'
import { examplePath, print, type Defer, type World } from './lifetime.ts'
import { freePort, until } from './processes.ts'
import { ConnectorRunner } from './simulators/cloudflare/connector.ts'
import { CloudflareSimulator } from './simulators/cloudflare/index.ts'

const HOST = 'shop.example.com'
const FAILOVER = { hosts: [HOST], after: '15s' }

interface Member {
  name: string
  plane: ControlPlane
  hookPort: number
  webhookToken: string
}

async function prepare(name: string, directory: string, defer: Defer): Promise<Member> {
  await mkdir(join(directory, name))
  const plane = await ControlPlane.prepare(join(directory, name))
  defer(() => plane.stop())
  return { name, plane, hookPort: await freePort(), webhookToken: randomToken() }
}

async function start({ name, plane, hookPort, webhookToken: token }: Member, config: Config): Promise<void> {
  const settings = clusterNamed(config, name)
  const modules = modulesFor(settings)
  const watched = modules.flatMap(({ routing }) => routing.watches)
  await plane.start({ url: `https://127.0.0.1:${hookPort}/hooks/${name}/audit`, token, watched })
  await plane.writeKubeconfig('gatehouse.kubeconfig', await install(plane.kubectl, modules, settings.namespace))
}

async function report(cloudflare: CloudflareSimulator, { state }: Runtime) {
  const holdings = await state.holders.read()
  const tunnelAt = (content: string) => cloudflare.tunnels.find(({ id }) => content.startsWith(id))?.name ?? content
  return {
    lines: [
      ...cloudflare.tunnels.flatMap(({ name, connectors }) =>
        connectors ? `tunnel  ${name} is ${connectors.length > 0 ? 'up' : 'down'}` : [],
      ),
      ...holdings.flatMap((it) => standbysOf(it).map((cluster) => `standby ${cluster}, for ${it.host}`)),
      ...cloudflare.records
        .filter(({ type }) => type === 'CNAME')
        .map(({ name, content }) => `CNAME   ${name} -> the tunnel ${tunnelAt(content)}`),
    ],
    settled:
      holdings.some((it) => standbysOf(it).length > 0) && cloudflare.tunnels.every(({ connectors }) => connectors),
  }
}

function welcome([blue, green]: [Member, Member], url: string, token: string, directory: string): string {
  const gatehouse = `node ${process.argv[1] ?? ''}`
  const kubectl = ({ plane }: Member) =>
    `${plane.tools.kubectl ?? 'kubectl'} --kubeconfig ${plane.path('admin.kubeconfig')}`
  return `
${colors.bold('The fleet is running.')} blue holds ${HOST}, and green stands by.
  Real:       two each of etcd and kube-apiserver with its audit webhook, Gatehouse
  Simulated:  DynamoDB (embedded), the kubelets and the endpoints of Services, Cloudflare's API

  Dashboard:  ${url}/admin/#token=${token}
  Config:     ${join(directory, 'gatehouse.yaml')}
  Log:        ${join(directory, 'gatehouse.log')}

In another terminal:
  export GATEHOUSE_URL=${url} GATEHOUSE_TOKEN=${token}
  ${gatehouse} hosts
Move the host:
  ${gatehouse} move ${HOST} --to green
Move it back:
  ${gatehouse} move ${HOST} --to blue
Stop blue's connector, and the host fails over about ${FAILOVER.after} later:
  ${kubectl(blue)} -n gatehouse-system scale deployment --all --replicas=0
  ${gatehouse} history ${HOST}
Look into green:
  ${kubectl(green)} -n shop get events

Changes appear below. Ctrl-C stops and removes everything.`
}

export async function buildFleet(directory: string, defer: Defer): Promise<World> {
  const cloudflare = await new CloudflareSimulator().start()
  defer(() => cloudflare.close())
  cloudflare.addZone('example.com')
  const members: [Member, Member] = [await prepare('blue', directory, defer), await prepare('green', directory, defer)]
  const adminToken = randomToken()
  const sections = members.map(({ name, webhookToken }) => {
    return [
      name,
      { kubeconfig: `${name}/gatehouse.kubeconfig`, webhookToken, cloudflare: cloudflare.settings(name) },
    ] as const
  })
  const file = join(directory, 'gatehouse.yaml')
  await writeFile(file, stringify({ adminToken, failover: FAILOVER, clusters: Object.fromEntries(sections) }), {
    mode: 0o600,
  })
  const config = await loadConfig(file)

  print('Starting etcd and kube-apiserver for blue and for green ...')
  await all(members.map((member) => start(member, config)))
  const service = await startService(config, {
    logTo: destination({ dest: join(directory, 'gatehouse.log'), sync: true }),
  })
  defer(() => service.close())
  const { runtime } = service
  // Each API server trusts only the certificate of its own control plane.
  for (const { name, hookPort: port } of members)
    await service.listen({ host: '127.0.0.1', port, tls: { certFile: `${name}/tls.crt`, keyFile: `${name}/tls.key` } })
  const url = await service.listen({ host: '127.0.0.1', port: 0 })

  print('Applying examples/cloudflare.yaml to blue, and then to green ...')
  const clusters: World['clusters'] = []
  for (const { kubectl } of members.map(({ plane }) => plane)) {
    const kubelet = new Kubelet(kubectl, [new ConnectorRunner(cloudflare, kubectl)])
    defer(() => kubelet.close())
    clusters.push({ kubectl, kubelet })
    await kubectl.apply(await readFile(examplePath('cloudflare.yaml'), 'utf8'))
    await until(`the record of ${HOST}`, () => cloudflare.records.length > 0)
  }
  const demos = [{ title: 'Cloudflare Tunnel', report: () => report(cloudflare, runtime) }]
  return { clusters, demos, runtime, welcome: welcome(members, url, adminToken, directory) }
}
