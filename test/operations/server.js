import { stringify } from 'yaml'
import { directly } from '../../lib/app/dispatcher.ts'
import { closeRuntime, createRuntime } from '../../lib/app/runtime.ts'
import { secretsFor } from '../../lib/app/secrets.ts'
import { parseConfig } from '../../lib/config/load.ts'
import { adminRoutes } from '../../lib/http/admin/index.ts'
import { createServer } from '../../lib/http/server.ts'
import { connect } from '../../lib/state/connect.ts'
import { emptyStore } from '../../lib/state/embedded.ts'
import { stateIn } from '../../lib/state/index.ts'
import { Table } from '../../lib/state/table.ts'
import { createLog } from '../../lib/telemetry/log.ts'
import { activeRecord } from '../support/world.js'
import { deadServer } from './setup.js'

export const TOKENS = {
  admin: 'the-admin-token',
  rotated: 'the-next-admin-token',
  reader: 'the-reader-token',
  webhook: 'the-webhook-token',
}

export const record = (name, fields) => ({
  ...activeRecord('plot', name, 1),
  ...fields,
})

/** The admin routes on an empty table, with one cluster, `prod`, that does not answer. */
export async function adminServer(t, { config: own, isTrusted } = {}) {
  const prod = { server: await deadServer(t), token: 'a-cluster-token', webhookToken: TOKENS.webhook, nginxIngress: {} }
  const source = {
    adminToken: [TOKENS.admin, TOKENS.rotated],
    readOnlyToken: TOKENS.reader,
    clusters: { prod },
    ...own,
  }
  const config = parseConfig(stringify(source), 'gatehouse.yaml')
  const store = await emptyStore()
  const client = connect(store.location)
  const state = stateIn(new Table(client, store.location.table, directly))
  const [logs, resyncs, secrets] = [[], [], secretsFor(config)]
  const log = createLog('info', secrets, { write: (line) => logs.push(JSON.parse(line)) })
  const unheard = { queue: { enqueue: async () => {} }, meter: { record() {} } }
  const runtime = createRuntime(config, { state, log, secrets, clock: Date, around: directly, ...unheard })

  const app = createServer({ log, secrets })
  adminRoutes(app, { config, runtime, isTrusted, requestResync: async (cluster) => void resyncs.push(cluster) })
  t.teardown(async () => {
    await Promise.all([app.close(), closeRuntime(runtime)])
    client.destroy()
    await store.close()
  })
  const call = (method, url, body, token = TOKENS.admin) =>
    app.inject({
      method,
      url: `/admin/api/${url}`,
      payload: method === 'POST' ? body : undefined,
      headers: { authorization: `Bearer ${token}` },
    })
  return { app, call, state, logs, resyncs }
}
