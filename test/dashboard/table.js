import { createRuntime } from '../../lib/app/runtime.ts'
import { secretsFor } from '../../lib/app/secrets.ts'
import { parseConfig } from '../../lib/config/load.ts'
import { adminRoutes } from '../../lib/http/admin/index.ts'
import { createServer } from '../../lib/http/server.ts'
import { connect } from '../../lib/state/connect.ts'
import { emptyStore } from '../../lib/state/embedded.ts'
import { stateIn } from '../../lib/state/index.ts'
import { Table } from '../../lib/state/table.ts'
import { createLog } from '../../lib/telemetry/log.ts'
import { PrometheusMeter } from '../../lib/telemetry/prometheus.ts'
import { activeRecord, ADMIN_TOKEN, TestClock } from '../support/world.js'

export const READ_ONLY_TOKEN = 'read-only-token-for-tests'

export const failure = (message) => ({ kind: 'conflict', reason: 'Taken', message, attempts: 1, retryAt: 0 })

/** A ready record that serves a host, for an Ingress that is named after the host's first label. */
export const serving = (type, host, more = {}) => ({
  ...activeRecord(type, host, 0),
  ...{ readyAt: 0, hosts: [host] },
  owner: { kind: 'Ingress', namespace: 'shop', name: host.split('.')[0] },
  ...more,
})

export const published = (host, dns) => [serving('cloudflare-route', host), serving('cloudflare-dns', host, dns)]

/** The admin function over a table that the test fills, as if other processes ran the clusters. */
export async function adminOverTable(t, parts = {}) {
  const store = await emptyStore()
  const client = connect(store.location)
  const config = parseConfig(`{adminToken: ${ADMIN_TOKEN}, readOnlyToken: ${READ_ONLY_TOKEN}, clusters: {}}`, 'c.yaml')
  const [clock, secrets] = [new TestClock(), secretsFor(config)]
  // While `stall` is a promise, the table answers nothing.
  const table = { calls: [], down: false, stall: undefined }
  const around = async (call, send) => {
    table.calls.push(call)
    await table.stall
    return table.down ? Promise.reject(new Error('The table is down')) : send()
  }
  const state = stateIn(new Table(client, store.location.table, around))
  const log = createLog('silent', secrets)
  const queue = { enqueue: async () => {} }
  const runtime = createRuntime(config, { state, queue, clock, log, secrets, around, meter: new PrometheusMeter() })
  const app = createServer({ log, secrets })
  adminRoutes(app, { config, runtime, requestResync: async () => {}, ...parts })
  const url = `${await app.listen({ host: '127.0.0.1', port: 0 })}/admin/`
  t.teardown(async () => {
    await app.close()
    client.destroy()
    await store.close()
  })

  async function fill(cluster, controller, records) {
    await state.clusters.update(cluster, {})
    await state.records.saveInBulk({ cluster, controller, name: 'main' }, records)
  }
  const remember = (entry) =>
    state.history.append(
      {
        at: clock.time,
        cluster: 'prod',
        kind: 'change',
        hosts: [],
        steps: [],
        stepCount: entry.steps?.length ?? 0,
        ...entry,
      },
      runtime.policy.history,
    )
  return { remember, app, url, signedIn: `${url}#token=${ADMIN_TOKEN}`, clock, state, table, fill }
}
