import type { FastifyInstance } from 'fastify'
import { centralClusters } from '../app/clusters.ts'
import { directly } from '../app/dispatcher.ts'
import { forwardResync } from '../app/resyncs.ts'
import { closeRuntime, createRuntime } from '../app/runtime.ts'
import { secretsFor } from '../app/secrets.ts'
import { notTheStacksTable, openState, openStateToRead } from '../app/store.ts'
import { TimerQueue } from '../app/timer-queue.ts'
import { loadConfig } from '../config/load.ts'
import type { Config } from '../config/schema.ts'
import { messageOf, type Key } from '../contract/index.ts'
import { jobFor, requeue, resync, work } from '../engine/index.ts'
import { invoke, type Caller, type Endpoint } from '../http/admin/endpoint.ts'
import { COMMANDS, QUERIES } from '../http/admin/endpoints.ts'
import { targetsIn } from '../operations/clusters.ts'
import { isPending } from '../operations/inspect/work.ts'
import { inParallel } from '../support/batches.ts'
import { createLog } from '../telemetry/log.ts'
import { typed, type Call, type Client } from './client.ts'
import type { Files, Options } from './options.ts'
import { remark } from './output.ts'
import { localUser } from './user.ts'

/** An outbound cluster is left to its own process, unless it is named or there is no other. */
function withinReach(config: Config, named: string | undefined): string[] | undefined {
  const central = centralClusters(config)
  return named === undefined && central.length > 0 ? central : undefined
}

/** The admin API's own handlers, run in this process. Leases make that safe beside any number of others. */
export async function localClient(file: string, options: Options & Files & { writes: boolean }): Promise<Client> {
  const config = await loadConfig(file)
  const laid =
    options.filename && (await (await import('../app/check.ts')).overlayFor(config, options.filename, options))
  const secrets = secretsFor(config)
  const log = createLog(options.verbose ? 'debug' : 'silent', secrets, process.stderr)
  const store = await (options.writes ? openState(config) : openStateToRead(config))
  const alone = config.state.table === undefined && !store.joined
  if (alone && options.writes) remark(`${notTheStacksTable(config)}, or use --url.`)
  const queue = new TimerQueue(Date, log)
  const meter = { record: () => undefined }
  const parts = { state: store.state, queue, clock: Date, log, meter, secrets, around: directly }
  const runtime = createRuntime(config, parts, { only: withinReach(config, options.cluster) })
  for (const target of runtime.targets) if (target.cluster === laid?.cluster) target.overlay = laid.manifests
  const requestResync = async (cluster?: string) => {
    await inParallel(targetsIn(runtime, cluster), (target) => resync(runtime, target))
    await forwardResync(runtime, cluster)
  }
  const caller: Caller = { config, runtime, requestResync, readOnly: false, user: localUser() }
  // Notifications and failover are left to the process that stays, and has their secrets.
  const handle = async (key: Key) => {
    const { followsHosts, periodic } = jobFor(runtime, key) ?? {}
    if (!followsHosts && !periodic) await work(runtime, key)
  }
  let dashboard: FastifyInstance | undefined

  const call: Call = async (method, name, input) => {
    const endpoints: Record<string, Endpoint> = method === 'GET' ? QUERIES : COMMANDS
    try {
      return JSON.parse(
        secrets.redact(JSON.stringify(await invoke(endpoints[name] as Endpoint, caller, input))),
      ) as unknown
    } catch (cause) {
      throw new Error(secrets.redact(messageOf(cause)), { cause })
    }
  }

  async function helpOut(only?: string): Promise<void> {
    queue.start(handle)
    const items = (
      await inParallel(targetsIn(runtime, only), ({ cluster, name }) => store.state.work.list(cluster, name))
    ).flat()
    for (const item of items) if (isPending(item, Date.now())) await requeue(runtime, item)
  }

  async function serveDashboard(port: number, token: string): Promise<string> {
    const [{ createServer }, { adminRoutes }] = await Promise.all([
      import('../http/server.ts'),
      import('../http/admin/index.ts'),
    ])
    dashboard = createServer({ log, secrets })
    adminRoutes(dashboard, { ...caller, config: { ...config, adminToken: [token], readOnlyToken: undefined } })
    // What the page asks for is done here; what was due anyway is left to whoever runs the cluster.
    queue.start(handle)
    return dashboard.listen({ host: '127.0.0.1', port })
  }

  async function close(): Promise<void> {
    await Promise.all([dashboard?.close(), queue.stop()])
    await closeRuntime(runtime)
    await store.close()
  }

  return { ...typed(call), alone, helpOut, serveDashboard, close }
}
