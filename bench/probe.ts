// Does one function's work in a process of its own, as Lambda would, and prints what that cost.
import type { ConsumedCapacity } from '@aws-sdk/client-dynamodb'
import { directly } from '../lib/app/dispatcher.ts'
import { closeRuntime, createRuntime } from '../lib/app/runtime.ts'
import { secretsFor } from '../lib/app/secrets.ts'
import { loadConfig } from '../lib/config/load.ts'
import type { QueueItem } from '../lib/contract/index.ts'
import { Receiver, resync, work, type Target } from '../lib/engine/index.ts'
import { adminRoutes } from '../lib/http/admin/index.ts'
import { metricsRoute } from '../lib/http/metrics.ts'
import { createServer } from '../lib/http/server.ts'
import { connect, type TableLocation } from '../lib/state/connect.ts'
import { stateIn } from '../lib/state/index.ts'
import { Table } from '../lib/state/table.ts'
import { createLog } from '../lib/telemetry/log.ts'
import { PrometheusMeter } from '../lib/telemetry/prometheus.ts'

export interface Cost {
  milliseconds: number
  readUnits: number
  writeUnits: number
  peakMegabytes: number
}

const [file = '', where = '', token = ''] = process.argv.slice(2)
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

async function get(...urls: string[]): Promise<void> {
  const app = createServer(runtime)
  adminRoutes(app, { config, runtime, requestResync: () => Promise.resolve() })
  metricsRoute(app, { config, runtime, meter: new PrometheusMeter() })
  const headers = { authorization: `Bearer ${token}` }
  for (const { statusCode, body } of await Promise.all(urls.map((url) => app.inject({ url, headers }))))
    if (statusCode !== 200) throw new Error(body)
}

async function handleChange(): Promise<void> {
  const change = {
    cluster: 'bench',
    group: 'networking.k8s.io',
    resource: 'ingresses',
    namespace: 'default',
    name: 's0',
  }
  await new Receiver(runtime).receive('bench', 'audit', { changes: [change], skipped: 0 })
  for (let item = queued.shift(); item; item = queued.shift()) await work(runtime, item.key)
}

const JOBS = {
  change: handleChange,
  async resync(): Promise<void> {
    const heartbeat = await resync(runtime, runtime.targets[0] as Target)
    if (heartbeat?.marked !== 0) throw new Error(`The cluster is not converged: ${JSON.stringify(heartbeat)}`)
  },
  records: () => runtime.state.records.list('bench'),
  /** All that any view of the dashboard reads by itself. */
  refresh: () => get('/admin/api/status', '/admin/api/hosts?limit=100', '/admin/api/history?limit=25'),
  scrape: () => get('/metrics'),
}

export type Job = keyof typeof JOBS

process.on('message', (job: Job) => {
  Object.assign(spent, { readUnits: 0, writeUnits: 0 })
  const startedAt = performance.now()
  void JOBS[job]().then(() => {
    const cost: Cost = {
      ...spent,
      milliseconds: performance.now() - startedAt,
      peakMegabytes: process.resourceUsage().maxRSS / 1024,
    }
    process.send?.(cost)
  })
})
process.on('disconnect', () => void closeRuntime(runtime).then(() => client.destroy()))
