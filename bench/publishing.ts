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
  const [ours, baseline]: [number[], number[]] = [[], []]
  for (let i = 0; i < BURSTS; i++) {
    ours.push(await Rig.with('gatehouse', (rig) => rig.grow(1001)))
    baseline.push(await Rig.with('baseline', (rig) => rig.grow(1001)))
  }
  return [
    {
      work: 'Burst of 1,000 until all are published',
      unit: 'ms',
      ours: median(ours),
      baseline: median(baseline),
      target: 1.5,
    },
  ]
}
