import type { FastifyInstance } from 'fastify'
import { readFile } from 'node:fs/promises'
import { createSecureContext } from 'node:tls'
import type { DestinationStream } from 'pino'
import { ConfigError } from '../config/load.ts'
import { referencesIn, unreadable } from '../config/references.ts'
import type { Config } from '../config/schema.ts'
import { messageOf, type Log, type Secrets } from '../contract/index.ts'
import { work, type Runtime } from '../engine/index.ts'
import { adminRoutes } from '../http/admin/index.ts'
import { hookRoutes } from '../http/hooks.ts'
import { metricsRoute } from '../http/metrics.ts'
import { createServer, type ServerParts } from '../http/server.ts'
import { createTable, isMissingTable } from '../state/create.ts'
import { proxyOf } from '../support/agents.ts'
import { isSafeUrl, SAFE_URL } from '../support/loopback.ts'
import { decodeText } from '../support/text.ts'
import { createLog } from '../telemetry/log.ts'
import { PrometheusMeter } from '../telemetry/prometheus.ts'
import { centralClusters, clusterNamed } from './clusters.ts'
import { directly } from './dispatcher.ts'
import { pollTable } from './poll.ts'
import { forwardResync, Resyncs } from './resyncs.ts'
import { closeRuntime, createRuntime } from './runtime.ts'
import { secretsFor } from './secrets.ts'
import { notTheStacksTable, openState, type Store } from './store.ts'
import { TimerQueue } from './timer-queue.ts'
import { runWatches } from './watches.ts'

/** With Node's 511, a flood of deliveries that each open a connection has some of them reset. */
const BACKLOG = 4096

export interface Service {
  runtime: Runtime
  /** Serves every route at an address, and returns its URL. It may be called for several addresses. */
  listen(at: Config['listen']): Promise<string>
  /** Lets the running passes finish. */
  close(): Promise<void>
}

export interface ServiceOptions {
  logTo?: DestinationStream
  /** Run just these clusters of a fleet that shares the table. */
  only?: string[]
}

/** A part of a fleet has no use for the others' secrets, and should not be given them. */
function narrowed(config: Config, only: string[]): Config {
  return { ...config, clusters: Object.fromEntries(only.map((name) => [name, clusterNamed(config, name)])) }
}

/** A table that is forbidden ends the start too. A part of a fleet must find the fleet's table, and never makes its own. */
async function checkTable({ state, location }: Store, log: Log, mayCreate: boolean): Promise<void> {
  try {
    await state.clusters.list().catch((error: unknown) => {
      if (!mayCreate || !isMissingTable(error)) throw error
      log.warn({ table: location.table }, 'the table does not exist, and is being created')
      return createTable(location)
    })
  } catch (cause) {
    throw new Error(`The table ${location.table} cannot be used: ${messageOf(cause)}`, { cause })
  }
}

async function readTls(files: Config['listen']['tls'], secrets: Secrets): Promise<ServerParts['tls']> {
  if (!files) return undefined
  const read = (key: keyof typeof files) =>
    readFile(secrets.path(files[key])).then(decodeText, (cause: unknown) => {
      throw new Error(`listen.tls.${key} cannot be read: ${messageOf(cause)}`, { cause })
    })
  const tls = { cert: await read('certFile'), key: await read('keyFile') }
  try {
    if (!tls.cert || !tls.key) throw new Error('a file is empty')
    createSecureContext(tls)
  } catch (cause) {
    throw new Error(`listen.tls: expected a certificate and its key, in PEM: ${messageOf(cause)}`, { cause })
  }
  return tls
}

/** Every function in one process. */
export async function startService(fleet: Config, { logTo, only }: ServiceOptions = {}): Promise<Service> {
  const config = only ? narrowed(fleet, only) : fleet
  const running = only ? Object.keys(config.clusters) : centralClusters(config)
  const secrets = secretsFor(config)
  // A missing secret is found at start, not at three in the morning.
  const problems = await unreadable(referencesIn(narrowed(config, running)), secrets)
  if (problems.length > 0) throw new ConfigError(problems.join('\n'))
  for (const [i, { url }] of config.notifications.entries())
    if (!isSafeUrl(await secrets.read(url))) throw new ConfigError(`notifications.${i}.url: ${SAFE_URL}`)
  const log = createLog(config.logLevel, secrets, logTo)
  const proxy = proxyOf('https:')
  if (proxy) log.info({ proxy: proxy.host }, 'calls go through a proxy, unless NO_PROXY names their host')
  const store = await openState(config)
  const queue = new TimerQueue(Date, log)
  const meter = new PrometheusMeter()
  const parts = { state: store.state, queue, clock: Date, log, meter, secrets, around: directly }
  const runtime = createRuntime(config, parts, { only: running })
  const resyncs = new Resyncs(runtime)
  const servers: FastifyInstance[] = []
  const stopping = new AbortController()
  const loops: Promise<void>[] = []

  async function listen({ host, port, tls }: Config['listen']): Promise<string> {
    const app = createServer({ log, secrets, tls: await readTls(tls, secrets) })
    servers.push(app)
    hookRoutes(app, { config, dispatcher: runtime, secrets })
    const requestResync = (cluster?: string) => {
      resyncs.request(cluster)
      return forwardResync(runtime, cluster)
    }
    adminRoutes(app, { config, runtime, requestResync })
    metricsRoute(app, { config, runtime, meter })
    return app.listen({ host, port, backlog: BACKLOG }).catch((cause: unknown) => {
      throw new Error(`Cannot listen on ${host}, port ${port}: ${messageOf(cause)}`, { cause })
    })
  }

  async function close(): Promise<void> {
    stopping.abort()
    // A caller that never finishes its request would keep a server open.
    const hangUp = setTimeout(() => servers.forEach(({ server }) => server.closeAllConnections()), config.timeouts.call)
    await Promise.all([...servers.map((app) => app.close()), resyncs.stop(), queue.stop()])
    clearTimeout(hangUp)
    await closeRuntime(runtime)
    await Promise.all(loops)
    await store.close()
  }

  try {
    if (store.joined) throw new Error('Another Gatehouse is already using the state directory')
    await checkTable(store, log, !only)
  } catch (error) {
    await close()
    throw error
  }
  if (only && config.state.table === undefined) log.warn({}, notTheStacksTable(config))
  for (const cluster of Object.keys(config.clusters).filter((name) => !running.includes(name)))
    log.info({ cluster }, `it is outbound, and left to "gatehouse serve --cluster ${cluster}"`)
  queue.start((key) => work(runtime, key))
  resyncs.start(config.resyncInterval)
  const control = { stop: stopping.signal, requestResync: (cluster: string) => resyncs.request(cluster) }
  const watching = runWatches(runtime, config.clusters, { ...control, onGap: (cluster) => resyncs.closeGap(cluster) })
  loops.push(watching, ...running.map((name) => pollTable(runtime, name, control)))
  return { runtime, listen, close }
}
