import { fork } from 'node:child_process'
import { once } from 'node:events'
import { setTimeout as pause } from 'node:timers/promises'
import { until } from '../infra/sandbox/processes.ts'
import { openState } from '../lib/app/store.ts'
import { loadConfig } from '../lib/config/load.ts'
import type { TableLocation } from '../lib/state/connect.ts'
import { dollarsFor, IDLE_POLLS, RESYNCS_A_MONTH, total } from './prices.ts'
import type { Cost, Job } from './probe.ts'
import { compiled, ingress, median, profiling, READER_TOKEN, Rig } from './rig.ts'
import type { Row } from './row.ts'

type Ask = (job: Job) => Promise<Cost>

interface Costs {
  resync: Cost
  coldResync: Cost
  warmChange: Cost
  coldChange: Cost
  records: Cost
  refresh: Cost
  scrape: Cost
}

async function withProbe<T>(rig: Rig, location: TableLocation, use: (ask: Ask) => Promise<T>): Promise<T> {
  // Lambda sizes the heap to the function's memory. Left alone, V8 would size it to this machine's.
  const probe = fork(await compiled('probe'), [rig.config, JSON.stringify(location), READER_TOKEN], {
    execArgv: ['--max-old-space-size=400', ...profiling()],
  })
  const exited = once(probe, 'exit')
  try {
    return await use(async (job) => {
      probe.send(job)
      const [cost] = (await Promise.race([
        once(probe, 'message'),
        exited.then(() => Promise.reject(new Error('The probe failed'))),
      ])) as [Cost]
      return cost
    })
  } finally {
    if (probe.connected) probe.disconnect()
    await exited
  }
}

async function costsAt(rig: Rig, objects: number): Promise<Costs> {
  await rig.grow(objects)
  const config = await loadConfig(rig.config)
  const joined = await openState(config)
  await until(
    'the work to end',
    async () => (await joined.state.work.list('bench')).every((item) => !joined.state.work.nextAttempt(item)),
    900_000,
  )
  await joined.close()
  await rig.stopContender()
  await pause(2000)

  const store = await openState(config)
  const change = async (ask: Ask, port: number) => {
    await rig.plane.kubectl.apply(ingress(0, port))
    return ask('change')
  }
  const cold = (job: Job) => withProbe(rig, store.location, (ask) => ask(job))
  try {
    const [coldResync, resync] = await withProbe(rig, store.location, async (ask) => {
      const first = await ask('resync')
      const runs = [await ask('resync'), await ask('resync'), await ask('resync')]
      return [
        first,
        { ...(runs[2] as Cost), milliseconds: median(runs.map(({ milliseconds }) => milliseconds)) },
      ] as const
    })
    // Another worker takes a turn in between, so the warm one has to catch up with records that it did not write.
    const [coldChange, warmChange] = await withProbe(rig, store.location, async (ask) => {
      const first = await change(ask, 81)
      await withProbe(rig, store.location, (other) => change(other, 82))
      return [first, await change(ask, 83)] as const
    })
    const [records, refresh, scrape] = [await cold('records'), await cold('refresh'), await cold('scrape')]
    return { resync, coldResync, coldChange, warmChange, records, refresh, scrape }
  } finally {
    await store.close()
  }
}

/** Each tick is two invocations, both taken to be cold: the schedule's, at 500 ms, and the resync that it queues. */
function monthlyCost({ coldResync: { milliseconds, readUnits, writeUnits } }: Costs): number {
  const tick = {
    invocations: 2,
    seconds: (milliseconds + 500) / 1000,
    queueRequests: 3,
    secretReads: 2,
    readUnits,
    writeUnits,
  }
  return dollarsFor(total([RESYNCS_A_MONTH, tick], [1, IDLE_POLLS]))
}

export async function scale(): Promise<Row[]> {
  const at = (objects: number) => Rig.with('gatehouse', (rig) => costsAt(rig, objects))
  const [small, medium, large] = [await at(100), await at(1000), await at(10_000)]
  const units = ({ readUnits, writeUnits }: Cost) => readUnits + writeUnits
  const change = 'Capacity for one change, 10,000 against 100'
  const againstRecords = (what: string, cost: Cost): Row => ({
    work: `Capacity for ${what} against a full read, 10,000 hosts`,
    unit: 'units',
    ours: units(cost),
    baseline: units(large.records),
    target: 0.05,
  })
  return [
    {
      work: 'Resync, 10,000 objects against 1,000',
      unit: 'ms',
      ours: large.resync.milliseconds,
      baseline: medium.resync.milliseconds,
      target: 12,
    },
    { work: 'Peak memory of that resync', unit: 'MB', ours: large.resync.peakMegabytes, target: 512 },
    {
      work: `${change}, warm worker`,
      unit: 'units',
      ours: units(large.warmChange),
      baseline: units(small.warmChange),
      target: 3,
    },
    {
      work: `${change}, cold worker`,
      unit: 'units',
      ours: units(large.coldChange),
      baseline: units(small.coldChange),
    },
    againstRecords('a dashboard refresh', large.refresh),
    againstRecords('a metrics scrape', large.scrape),
    { work: 'An idle cluster of 100 objects', unit: '$ a month', ours: monthlyCost(small), target: 1 },
  ]
}
