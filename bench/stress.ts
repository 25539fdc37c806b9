// `gatehouse serve` with more to do than it should ever have.
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { Agent, request } from 'undici'
import type { Applied } from '../infra/sandbox/kubectl.ts'
import { until } from '../infra/sandbox/processes.ts'
import { ComputeSimulator } from '../infra/sandbox/simulators/compute/index.ts'
import { NgrokSimulator } from '../infra/sandbox/simulators/ngrok/index.ts'
import { openState } from '../lib/app/store.ts'
import { loadConfig } from '../lib/config/load.ts'
import { inParallel } from '../lib/support/batches.ts'
import { MINUTE } from '../lib/support/time.ts'
import { Rig, WEBHOOK_TOKEN } from './rig.ts'
import type { Row } from './row.ts'

const range = <T>(length: number, make: (i: number) => T): T[] => Array.from({ length }, (_, i) => make(i))

const object = (apiVersion: string, kind: string, metadata: Applied['metadata'], spec?: object): Applied => ({
  ...{ apiVersion, kind, metadata, spec },
})

const endpoint = (i: number): Applied =>
  object(
    'ngrok.k8s.ngrok.com/v1alpha1',
    'CloudEndpoint',
    { name: `e${i}` },
    {
      url: `https://e${i}.ngrok.app`,
      trafficPolicy: { inline: { on_http_request: [{ actions: [{ type: 'deny' }] }] } },
    },
  )

const certificate = (i: number): Applied =>
  object(
    'networking.gke.io/v1',
    'ManagedCertificate',
    { name: `c${i}`, namespace: `team-${i % 20}` },
    { domains: [`c${i}.example.com`] },
  )

/** Waits until no key is dirty or leased, and then has the cluster resynced so many times. */
async function resyncs(rig: Rig, times: number): Promise<void> {
  const store = await openState(await loadConfig(rig.config))
  const { work, clusters } = store.state
  const isIdle = async () => (await work.list('bench')).every((item) => !item.markedAt && !item.leaseId)
  for (let i = 0; i < times; i++) {
    await until('the work to end', isIdle, 10 * MINUTE)
    const resyncRequestedAt = Date.now()
    await clusters.update('bench', { resyncRequestedAt })
    const isDone = async () =>
      (await clusters.heartbeats('bench')).every(({ succeededAt = 0 }) => succeededAt >= resyncRequestedAt)
    await until('a resync', isDone, 10 * MINUTE)
  }
  await store.close()
}

export async function crowd(): Promise<Row[]> {
  const [ngrok, compute] = await Promise.all([new NgrokSimulator().start(), new ComputeSimulator().start()])
  const callsPerMinute = 100_000
  ngrok.callsPerMinute = callsPerMinute
  const sections = {
    ngrok: { ...ngrok.settings(), callsPerMinute },
    certificates: { gcp: { ...compute.settings(), callsPerMinute } },
  }
  async function peak(rig: Rig): Promise<number> {
    const { kubectl } = rig.plane
    await kubectl.apply(...range(20, (i) => object('v1', 'Namespace', { name: `team-${i}` })))
    await inParallel([...range(500, endpoint), ...range(1000, certificate)], (manifest) => kubectl.create(manifest))
    const exist = () => ngrok.endpoints.items.length === 500 && compute.project.certificates.size === 1000
    await until('every endpoint and certificate', exist, 20 * MINUTE)
    await resyncs(rig, 10)
    return rig.peakMemory()
  }
  try {
    const ours = await Rig.with('gatehouse', peak, { sections })
    return [
      { work: 'Peak memory of `serve`, 500 CloudEndpoints and 1,000 certificates', unit: 'MB', ours, target: 400 },
    ]
  } finally {
    await Promise.all([ngrok.close(), compute.close()])
  }
}

/** Posts an audit batch that names these objects, and returns whether it was accepted. */
async function deliver({ url }: Rig, dispatcher: Agent, cluster: string, objects: object[]): Promise<boolean> {
  const items = objects.map((objectRef) => ({
    stage: 'ResponseComplete',
    verb: 'update',
    objectRef,
    responseStatus: { code: 200 },
  }))
  const { statusCode, body } = await request(`${url}/hooks/${cluster}/audit`, {
    ...{ method: 'POST', dispatcher },
    headers: { authorization: `Bearer ${WEBHOOK_TOKEN}`, 'content-type': 'application/json' },
    body: JSON.stringify({ kind: 'EventList', apiVersion: 'audit.k8s.io/v1', items }),
  })
  await body.dump()
  return statusCode === 200
}

export async function trouble(): Promise<Row[]> {
  const silent = createServer(() => undefined)
  await once(silent.listen(0, '127.0.0.1'), 'listening')
  const server = `http://127.0.0.1:${(silent.address() as AddressInfo).port}`
  const names = range(3, (i) => `silent-${i}`)
  const settings = { server, token: 'a-token', webhookToken: WEBHOOK_TOKEN, nginxGateway: {} }
  const gateways = range(24, (i) => ({
    apiGroup: 'gateway.networking.k8s.io',
    resource: 'gateways',
    namespace: 'default',
    name: `g${i}`,
  }))
  const ingress = { apiGroup: 'networking.k8s.io', resource: 'ingresses', namespace: 'default', name: 's0' }

  async function measure(rig: Rig): Promise<Row[]> {
    const agent = new Agent({ connect: { ca: rig.plane.tls.cert, timeout: MINUTE } })
    const alone = await rig.grow(2)
    for (const name of names) await deliver(rig, agent, name, gateways)
    const beside = await rig.grow(3)
    const accepted = await Promise.all(range(3000, () => deliver(rig, agent, 'bench', [ingress]).catch(() => false)))
    await agent.close()
    silent.closeAllConnections()
    return [
      { work: 'A new Ingress beside three silent clusters', unit: 'ms', ours: beside, baseline: alone },
      {
        work: 'Refused, of 3,000 simultaneous deliveries',
        unit: 'deliveries',
        ours: accepted.filter((ok) => !ok).length,
        target: 0,
      },
    ]
  }
  const clusters = Object.fromEntries(names.map((name) => [name, settings]))
  return Rig.with('gatehouse', measure, { clusters }).finally(() => silent.close().closeAllConnections())
}
