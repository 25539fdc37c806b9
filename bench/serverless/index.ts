// From the API server's event to the provider's last write, with every call delayed as it would be on AWS.
import { median, Rig, TUNNEL } from '../rig.ts'
import type { Row } from '../row.ts'
import { fillTable, fleetCost, HOSTS } from './cost.ts'
import { inARow, Network, type RoundTrip } from './network.ts'
import { Stack, type Addresses } from './stack.ts'

const SAMPLES = { warm: 31, cold: 11 }

interface Sample {
  took: number
  roundTrips: number
}

type Latencies = Record<'edit' | 'create', Sample>

async function behind(network: Network, { plane, cloudflare }: Rig): Promise<Addresses> {
  cloudflare.latency = 0
  const baseUrl = `${await network.inFrontOf(cloudflare.origin, 'provider')}/client/v4`
  const server = await network.inFrontOf(plane.server, 'cluster', plane.tls)
  return { server, cloudflare: { ...cloudflare.settings(TUNNEL), baseUrl } }
}

async function sample(network: Network, change: () => Promise<unknown>): Promise<Sample> {
  network.forget()
  await change()
  const [event = NaN] = network.events
  const last = network.trips.findLast(({ system, name }) => system === 'provider' && !name.startsWith('GET'))
  if (!last) throw new Error('Nothing was written to the provider')
  const trips = network.trips
    .filter(({ start }) => start >= event)
    .map((trip) => ({ ...trip, start: trip.start - event, end: trip.end - event }))
  const took = last.end - event
  if (process.env.BENCH_TRACE) console.error(timeline(trips), `\n${took.toFixed(0)} ms\n`)
  return { took, roundTrips: inARow(trips.filter(({ end }) => end <= took)).length }
}

const timeline = (trips: RoundTrip[]): string =>
  trips
    .toSorted((a, b) => a.start - b.start)
    .map(({ system, name, start, end }) => `${start.toFixed(0)}\t${end.toFixed(0)}\t${system}\t${name}`)
    .join('\n')

async function latencies(rig: Rig, network: Network, count: number, before?: () => Promise<unknown>) {
  async function middle(change: (i: number) => Promise<unknown>): Promise<Sample> {
    const samples: Sample[] = []
    for (let i = 0; i < count; i++) {
      await before?.()
      samples.push(await sample(network, () => change(i)))
    }
    // One sample's count is not enough: a busy processor can send one of two concurrent calls after the other has ended.
    return { took: median(samples.map((one) => one.took)), roundTrips: median(samples.map((one) => one.roundTrips)) }
  }
  return { edit: await middle((i) => rig.edit(i, 1000 + count)), create: await middle(() => rig.grow(rig.count + 1)) }
}

function ofOperator(network: Network): Promise<Latencies> {
  async function launch(rig: Rig, token: string) {
    const { server, cloudflare } = await behind(network, rig)
    return rig.startOperator('kept-alive', cloudflare, await rig.plane.writeKubeconfig('far.kubeconfig', token, server))
  }
  const measure = (rig: Rig) => rig.grow(HOSTS).then(() => latencies(rig, network, SAMPLES.warm))
  return Rig.with('kept-alive', measure, { launch })
}

function ofFunctions(network: Network) {
  const stack = new Stack(network)
  async function measure(rig: Rig) {
    await rig.grow(HOSTS)
    await stack.used()
    await fillTable(stack)
    const cost = await fleetCost(rig, stack)
    const cold = await latencies(rig, network, SAMPLES.cold, () => stack.used().then(() => stack.retire('worker')))
    return { cost, cold, warm: await latencies(rig, network, SAMPLES.warm) }
  }
  return Rig.with('gatehouse', measure, {
    launch: async (rig, token) => stack.deploy(rig, token, await behind(network, rig)),
  })
}

async function onNetwork<T>(use: (network: Network) => Promise<T>): Promise<T> {
  const network = new Network()
  return use(network).finally(() => network.close())
}

export async function serverless(): Promise<Row[]> {
  const [{ warm, cold, cost }, baseline] = [await onNetwork(ofFunctions), await onNetwork(ofOperator)]
  const compared = (worker: string, ours: Latencies, target?: number): Row[] =>
    (['edit', 'create'] as const).flatMap((change) => [
      {
        work: `Functions: ${change === 'edit' ? 'an edit to its route' : 'a new Ingress to DNS'}, p50, ${worker} worker`,
        ...{ unit: 'ms', ours: ours[change].took, baseline: baseline[change].took, target },
      },
      {
        work: 'Its round trips in a row',
        unit: '',
        ours: ours[change].roundTrips,
        baseline: baseline[change].roundTrips,
      },
    ])
  return [...compared('warm', warm, 1.5), ...compared('cold', cold), ...cost]
}
