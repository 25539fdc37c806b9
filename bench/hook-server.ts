// Serves the audit hook alone, or a bare route that only parses the body, or the table for the first. Prints its URL.
import Fastify from 'fastify'
import { directly } from '../lib/app/dispatcher.ts'
import { secretsFor } from '../lib/app/secrets.ts'
import { parseConfig } from '../lib/config/load.ts'
import { modulesFor } from '../lib/controllers/index.ts'
import { hookRoutes } from '../lib/http/hooks.ts'
import { createServer } from '../lib/http/server.ts'
import { connect, type TableLocation } from '../lib/state/connect.ts'
import { emptyStore } from '../lib/state/embedded.ts'
import { stateIn } from '../lib/state/index.ts'
import { Table } from '../lib/state/table.ts'
import { createLog } from '../lib/telemetry/log.ts'
import { PrometheusMeter } from '../lib/telemetry/prometheus.ts'

const [role, source = '', table = ''] = process.argv.slice(2)
const LOOPBACK = { host: '127.0.0.1', port: 0 }

function gatehouse(location: TableLocation): Promise<string> {
  const config = parseConfig(source, 'bench.yaml')
  const secrets = secretsFor(config)
  const log = createLog('info', secrets)
  const state = stateIn(new Table(connect(location), location.table, directly))
  const queue = { enqueue: () => Promise.resolve() }
  const routings = Object.values(config.clusters)
    .flatMap(modulesFor)
    .map(({ routing }) => routing)
  const app = createServer({ log, secrets })
  hookRoutes(app, {
    config,
    secrets,
    dispatcher: { state, queue, log, clock: Date, meter: new PrometheusMeter(), routings: () => routings },
  })
  return app.listen(LOOPBACK)
}

function bare(): Promise<string> {
  return Fastify()
    .post<{ Body: { items: unknown[] } }>('/hooks/bench/audit', ({ body }) => ({ items: body.items.length }))
    .listen(LOOPBACK)
}

const roles: Record<string, (() => Promise<string>) | undefined> = {
  table: async () => JSON.stringify((await emptyStore()).location),
  gatehouse: () => gatehouse(JSON.parse(table) as TableLocation),
  bare,
}
process.on('disconnect', () => process.exit())
process.send?.(await roles[role ?? '']?.())
