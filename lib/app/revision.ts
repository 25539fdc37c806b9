// All that a service makes from one reading of its configuration. A reload puts another in its place.
import type { FastifyInstance } from 'fastify'
import { once } from 'node:events'
import type { ServerResponse } from 'node:http'
import type { DestinationStream } from 'pino'
import { ConfigError } from '../config/load.ts'
import { referencesIn, unreadable } from '../config/references.ts'
import type { Config } from '../config/schema.ts'
import type { Log, Secrets } from '../contract/index.ts'
import { problemsOf } from '../controllers/index.ts'
import { work, type Runtime } from '../engine/index.ts'
import { adminRoutes } from '../http/admin/index.ts'
import { hookRoutes } from '../http/hooks.ts'
import { metricsRoute } from '../http/metrics.ts'
import type { State } from '../state/index.ts'
import { isSafeUrl, SAFE_URL } from '../support/loopback.ts'
import { createLog } from '../telemetry/log.ts'
import type { PrometheusMeter } from '../telemetry/prometheus.ts'
import { centralClusters, clusterNamed } from './clusters.ts'
import { directly } from './dispatcher.ts'
import { pollTable } from './poll.ts'
import { forwardResync, Resyncs } from './resyncs.ts'
import { closeRuntime, createRuntime } from './runtime.ts'
import { secretsFor } from './secrets.ts'
import { TimerQueue } from './timer-queue.ts'
import { runWatches } from './watches.ts'

export interface ServiceOptions {
  logTo?: DestinationStream
  /** Run just these clusters of a fleet that shares the table. */
  only?: string[]
}

/** A configuration whose secrets can be read. */
export interface Checked {
  config: Config
  /** The clusters that this process runs. */
  running: string[]
  secrets: Secrets
  log: Log
}

export interface Revision {
  config: Config
  runtime: Runtime
  addRoutes(app: FastifyInstance): void
  /** Until then, work only gathers in the table. */
  start(): void
  /** Lets the running passes finish. */
  stop(): Promise<void>
  /** Waits for the requests that it is answering, and then closes its connections. */
  close(): Promise<void>
}

/** A part of a fleet has no use for the others' secrets, and should not be given them. */
function narrowed(config: Config, only: string[]): Config {
  return { ...config, clusters: Object.fromEntries(only.map((name) => [name, clusterNamed(config, name)])) }
}

/** A missing secret is found now, not at three in the morning. */
export async function checked(fleet: Config, { logTo, only }: ServiceOptions): Promise<Checked> {
  const config = only ? narrowed(fleet, only) : fleet
  const running = only ? Object.keys(config.clusters) : centralClusters(config)
  const secrets = secretsFor(config)
  const problems = await unreadable(referencesIn(narrowed(config, running)), secrets)
  if (problems.length > 0) throw new ConfigError(problems.join('\n'))
  for (const [i, { url }] of config.notifications.entries())
    if (!isSafeUrl(await secrets.read(url))) throw new ConfigError(`notifications.${i}.url: ${SAFE_URL}`)
  return { config, running, secrets, log: createLog(config.logLevel, secrets, logTo) }
}

/** It makes no call. */
export function createRevision(
  { config, running, secrets, log }: Checked,
  state: State,
  meter: PrometheusMeter,
): Revision {
  const queue = new TimerQueue(Date, log)
  const parts = { state, queue, clock: Date, log, meter, secrets, around: directly }
  const runtime = createRuntime(config, parts, { only: running })
  const resyncs = new Resyncs(runtime)
  const stopping = new AbortController()
  const loops: Promise<void>[] = []
  const answering = new Set<ServerResponse>()

  function addRoutes(app: FastifyInstance): void {
    app.addHook('onRequest', (_request, { raw }, done) => {
      answering.add(raw.once('close', () => answering.delete(raw)))
      done()
    })
    hookRoutes(app, {
      config,
      dispatcher: runtime,
      secrets,
      validate: (cluster, object) => problemsOf(config.clusters[cluster], object),
    })
    const requestResync = (cluster?: string) => {
      // The start resyncs everything.
      if (loops.length > 0) resyncs.request(cluster)
      return forwardResync(runtime, cluster)
    }
    adminRoutes(app, { config, runtime, requestResync })
    metricsRoute(app, { config, runtime, meter })
  }

  function start(): void {
    for (const cluster of Object.keys(config.clusters).filter((name) => !running.includes(name)))
      log.info({ cluster }, `it is outbound, and left to "gatehouse serve --cluster ${cluster}"`)
    queue.start((key) => work(runtime, key))
    resyncs.start(config.resyncInterval)
    const control = { stop: stopping.signal, requestResync: (cluster: string) => resyncs.request(cluster) }
    const watching = runWatches(runtime, config.clusters, { ...control, onGap: (cluster) => resyncs.closeGap(cluster) })
    loops.push(watching, ...running.map((name) => pollTable(runtime, name, control)))
  }

  async function stop(): Promise<void> {
    stopping.abort()
    await Promise.all([resyncs.stop(), queue.stop()])
  }

  async function close(): Promise<void> {
    await Promise.allSettled([...answering].map((response) => once(response, 'close')))
    await closeRuntime(runtime)
    await Promise.all(loops)
  }

  return { config, runtime, addRoutes, start, stop, close }
}
