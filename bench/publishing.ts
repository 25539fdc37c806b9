import { median, Rig } from './rig.ts'
import type { Row } from './row.ts'

const SAMPLES = 51
const BURSTS = Number(process.env.BENCH_BURSTS ?? 3)

async function applyLatency(rig: Rig, present: number): Promise<number> {
  await rig.grow(present)
  const samples: number[] = []
  for (let i = 0; i < SAMPLES; i++) samples.push(await rig.grow(rig.count + 1))
  return median(samples)
}

export async function latency(): Promise<Row[]> {
  const measure = async (rig: Rig) => [await applyLatency(rig, 100), await applyLatency(rig, 1000)] as const
  const [ours, baseline] = [await Rig.with('gatehouse', measure), await Rig.with('baseline', measure)]
  return [
    {
      work: 'Apply to route and DNS, p50, 100 present',
      unit: 'ms',
      ours: ours[0],
      baseline: baseline[0],
      target: 1.25,
    },
    {
      work: 'Apply to route and DNS, p50, 1,000 present',
      unit: 'ms',
      ours: ours[1],
      baseline: baseline[1],
      target: 1.25,
    },
  ]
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
