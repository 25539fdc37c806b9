import { median, Rig } from './rig.ts'
import type { Row } from './row.ts'

const SAMPLES = 51
const BURSTS = Number(process.env.BENCH_BURSTS ?? 3)

/** How many Ingresses are present, and the most that we may take of the baseline's time. */
const SIZES = [
  { present: 100, target: 1.5 },
  { present: 1000, target: 1.75 },
]

async function sampled(measure: (i: number) => Promise<number>): Promise<number> {
  const samples: number[] = []
  for (let i = 0; i < SAMPLES; i++) samples.push(await measure(i))
  return median(samples)
}

async function latencies(rig: Rig): Promise<number[]> {
  const times: number[] = []
  for (const { present } of SIZES) {
    await rig.grow(present)
    times.push(await sampled((i) => rig.edit(i, present)), await sampled(() => rig.grow(rig.count + 1)))
  }
  return times
}

export async function latency(): Promise<Row[]> {
  const [ours, baseline] = [await Rig.with('gatehouse', latencies), await Rig.with('baseline', latencies)]
  return SIZES.flatMap(({ present, target }) =>
    ['An edit to its route', 'A new Ingress to route and DNS'].map((what) => ({
      work: `${what}, p50, ${present.toLocaleString('en')} present`,
      target,
    })),
  ).map((row, i) => ({ ...row, unit: 'ms', ours: ours[i] ?? NaN, baseline: baseline[i] }))
}

export async function burst(): Promise<Row[]> {
  const times = { gatehouse: [] as number[], baseline: [] as number[], 'kept-alive': [] as number[] }
  for (let i = 0; i < BURSTS; i++)
    for (const contender of ['gatehouse', 'baseline', 'kept-alive'] as const)
      times[contender].push(await Rig.with(contender, (rig) => rig.grow(1001)))
  const row = { unit: 'ms', ours: median(times.gatehouse) }
  return [
    { ...row, work: 'Burst of 1,000 until all are published', baseline: median(times.baseline), target: 1.5 },
    { ...row, work: 'The same, against the operator with kept-alive writes', baseline: median(times['kept-alive']) },
  ]
}
