import type { FastifyInstance } from 'fastify'
import { readFile } from 'node:fs/promises'
import type { DestinationStream } from 'pino'
import { ConfigError } from '../config/load.ts'
import { referencesIn } from '../config/references.ts'
import type { Config } from '../config/schema.ts'
import { messageOf, type Secrets } from '../contract/index.ts'
import type { Runtime } from '../engine/runtime.ts'
import { TimerBell } from '../engine/timer-bell.ts'
import { work } from '../engine/worker.ts'
import { adminRoutes } from '../http/admin/index.ts'
import { hookRoutes } from '../http/hooks.ts'
import { metricsRoute } from '../http/metrics.ts'
import { createServer, type ServerParts } from '../http/server.ts'
import { inParallel } from '../support/batches.ts'
import { unique } from '../support/collections.ts'
import { createLog } from '../telemetry/log.ts'
import { PrometheusMeter } from '../telemetry/prometheus.ts'
import { directly } from './intake.ts'
import { Resyncs } from './resyncs.ts'
import { closeRuntime, createRuntime } from './runtime.ts'
import { secretsFor } from './secrets.ts'
import { openState } from './store.ts'

export interface Service {
  runtime: Runtime
  /** Serves every route at an address, and answers its URL. It may be called for several addresses. */
  listen(at: Config['listen']): Promise<string>
  /** Lets the running passes finish. */
  close(): Promise<void>
}

/** A missing secret is found at start, not at three in the morning. */
async function checkSecrets(config: Config, secrets: Secrets): Promise<void> {
  const problems = await inParallel(referencesIn(config), ({ path, ref }) =>
    secrets.read(ref).then(
      () => [],
      (error: unknown) => [`${path}: ${messageOf(error)}`],
    ),
  )
  if (problems.flat().length > 0) throw new ConfigError(problems.flat().join('\n'))
}

async function readTls(files: Config['listen']['tls'], secrets: Secrets): Promise<ServerParts['tls']> {
  const read = (file: string) => readFile(secrets.path(file), 'utf8')
  return files && { cert: await read(files.certFile), key: await read(files.keyFile) }
}

/** Timers do not outlive a process, so each key is rung again for the time that the table gives. */
async function rearm({ state, bell, targets }: Runtime): Promise<void> {
  await inParallel(unique(targets.map(({ cluster }) => cluster)), async (cluster) => {
    const rings = (await state.work.list(cluster)).map((item) => ({ key: item.key, at: state.work.nextAttempt(item) }))
    await bell.ring(rings.flatMap(({ key, at }) => (at === undefined ? [] : [{ key, at }])))
  })
}

/** Every function in one process. */
export async function startService(config: Config, options: { logTo?: DestinationStream } = {}): Promise<Service> {
  const secrets = secretsFor(config)
  await checkSecrets(config, secrets)
  const log = createLog(config.logLevel, secrets, options.logTo)
  const store = await openState(config)
  const bell = new TimerBell(Date, log)
  const meter = new PrometheusMeter()
  const runtime = createRuntime(config, {
    state: store.state,
    bell,
    clock: Date,
    log,
    meter,
    secrets,
    around: directly,
  })
  const resyncs = new Resyncs(runtime)
  const servers: FastifyInstance[] = []

  async function listen({ host, port, tls }: Config['listen']): Promise<string> {
    const app = createServer({ log, secrets, tls: await readTls(tls, secrets) })
    servers.push(app)
    hookRoutes(app, { config, intake: runtime, secrets })
    const requestResync = (cluster?: string) => {
      resyncs.request(cluster)
      return Promise.resolve()
    }
    adminRoutes(app, { config, runtime, requestResync })
    metricsRoute(app, { config, runtime, meter })
    return app.listen({ host, port })
  }

  async function close(): Promise<void> {
    await Promise.all([...servers.map((app) => app.close()), resyncs.stop(), bell.stop()])
    await closeRuntime(runtime)
    await store.close()
  }

  try {
    if (store.joined) throw new Error('Another Gatehouse is already using the state directory')
    await rearm(runtime)
  } catch (error) {
    await close()
    throw error
  }
  bell.start((key) => work(runtime, key))
  resyncs.start(config.resyncInterval)
  return { runtime, listen, close }
}
