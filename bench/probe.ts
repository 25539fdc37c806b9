// Does one function's work in a process of its own, as Lambda would, and prints what that cost.
import type { ConsumedCapacity } from '@aws-sdk/client-dynamodb'
import { directly } from '../lib/app/dispatcher.ts'
import { closeRuntime, createRuntime } from '../lib/app/runtime.ts'
import { secretsFor } from '../lib/app/secrets.ts'
import { loadConfig } from '../lib/config/load.ts'
import type { QueueItem } from '../lib/contract/index.ts'
import { Receiver, resync, work, type Target } from '../lib/engine/index.ts'
import { connect, type TableLocation } from '../lib/state/connect.ts'
import { stateIn } from '../lib/state/index.ts'
import { Table } from '../lib/state/table.ts'
import { createLog } from '../lib/telemetry/log.ts'

export interface Cost {
  milliseconds: number
  readUnits: number
  writeUnits: number
  peakMegabytes: number
}

const [file = '', where = ''] = process.argv.slice(2)
const config = await loadConfig(file)
const location = JSON.parse(where) as TableLocation
const client = connect(location)
const spent = { readUnits: 0, writeUnits: 0 }

client.middlewareStack.add(
  (next, { commandName = '' }) =>
    async (args) => {
      const reply = await next({ ...args, input: { ...args.input, ReturnConsumedCapacity: 'TOTAL' } })
      const consumed =
        (reply.output as { ConsumedCapacity?: ConsumedCapacity | ConsumedCapacity[] }).ConsumedCapacity ?? []
      for (const { CapacityUnits = 0 } of [consumed].flat())
        spent[/^(Get|Query)/.test(commandName) ? 'readUnits' : 'writeUnits'] += CapacityUnits
      return reply
    },
  { step: 'initialize' },
)

const secrets = secretsFor(config)
const queued: QueueItem[] = []
const runtime = createRuntime(config, {
  state: stateIn(new Table(client, location.table, directly)),
  queue: { enqueue: (items) => Promise.resolve(void queued.push(...items)) },
  meter: { record: () => undefined },
  ...{ clock: Date, log: createLog('error', secrets), secrets, around: directly },
})

/** A job is `resync`, or the name of an Ingress that has changed. */
async function perform(job: string): Promise<void> {
  if (job === 'resync') {
    const heartbeat = await resync(runtime, runtime.targets[0] as Target)
    if (heartbeat?.marked !== 0) throw new Error(`The cluster is not converged: ${JSON.stringify(heartbeat)}`)
    return
  }
  const change = {
    cluster: 'bench',
    group: 'networking.k8s.io',
    resource: 'ingresses',
    namespace: 'default',
    name: job,
  }
  await new Receiver(runtime).receive('bench', 'audit', { changes: [change], skipped: 0 })
  for (let item = queued.shift(); item; item = queued.shift()) await work(runtime, item.key)
}

process.on('message', (job: string) => {
  Object.assign(spent, { readUnits: 0, writeUnits: 0 })
  const startedAt = performance.now()
  void perform(job).then(() => {
    const cost: Cost = {
      ...spent,
      milliseconds: performance.now() - startedAt,
      peakMegabytes: process.resourceUsage().maxRSS / 1024,
    }
    process.send?.(cost)
  })
})
process.on('disconnect', () => void closeRuntime(runtime).then(() => client.destroy()))
