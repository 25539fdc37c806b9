import type { Config } from '../config/schema.ts'
import { messageOf, type Log, type Metric } from '../contract/index.ts'
import type { Runtime } from '../engine/index.ts'
import { proxyOf } from '../support/agents.ts'
import { same } from '../support/hash.ts'
import { PrometheusMeter } from '../telemetry/prometheus.ts'
import { listen, type Listener } from './listener.ts'
import { checked, createRevision, type Revision, type ServiceOptions } from './revision.ts'
import { ensureTable, notTheStacksTable, openState, type Store } from './store.ts'

const RELOAD_FAILED: Metric = {
  name: 'gatehouse_reload_failed',
  help: '1 if the last reload was refused, so that an earlier configuration runs',
  type: 'gauge',
}

export interface Service {
  readonly runtime: Runtime
  /** Serves every route at an address, by default the configured one, and returns its URL. There may be several. */
  listen(at?: Config['listen']): Promise<string>
  /** Changes to the configuration that `load` returns, or logs why not and keeps the present one. Reloads take turns. */
  reload(load: () => Promise<Config>): Promise<void>
  /** Lets the running passes finish. */
  close(): Promise<void>
}

/** A table that is forbidden ends the start too. A part of a fleet must find the fleet's table, and never makes its own. */
async function checkTable(store: Store, log: Log, mayCreate: boolean): Promise<void> {
  try {
    await (mayCreate ? ensureTable(store, log) : store.state.clusters.list())
  } catch (cause) {
    throw new Error(`The table ${store.location.table} cannot be used: ${messageOf(cause)}`, { cause })
  }
}

/** The settings of the socket and the table, which outlive a reload. */
const fixedIn = ({ listen: { host, port, tls }, state, aws }: Config): Record<string, unknown> => ({
  'listen.host': host,
  'listen.port': port,
  'whether there is a listen.tls': !!tls,
  state: state.table === undefined ? state : { ...state, region: state.region ?? aws.region },
})

function requireSameFixtures(present: Config, next: Config): void {
  const [before, after] = [fixedIn(present), fixedIn(next)]
  const changed = Object.keys(before).filter((key) => !same(before[key], after[key]))
  if (changed.length > 0) throw new Error(`It takes a restart to change ${changed.join(' or ')}`)
}

/** Every function in one process. */
export async function startService(fleet: Config, options: ServiceOptions = {}): Promise<Service> {
  const first = await checked(fleet, options)
  const { config, log } = first
  const proxy = proxyOf('https:')
  if (proxy) log.info({ proxy: proxy.host }, 'calls go through a proxy, unless NO_PROXY names their host')
  const store = await openState(config)
  const meter = new PrometheusMeter()
  const listeners: Listener[] = []
  const retired: Promise<void>[] = []
  let current: Revision
  let reloaded = Promise.resolve()
  let isClosing = false

  async function prepare(load: () => Promise<Config>) {
    const candidate = await checked(await load(), options)
    requireSameFixtures(current.config, candidate.config)
    const next = createRevision(candidate, store.state, meter)
    return { next, switches: await Promise.all(listeners.map((listener) => listener.prepare(next))) }
  }

  async function reload(load: () => Promise<Config>): Promise<void> {
    const former = current
    const prepared = await prepare(load).catch((cause: unknown) => {
      former.runtime.log.error(
        { error: messageOf(cause) },
        'the configuration was not reloaded, and the earlier one stays',
      )
    })
    meter.record({ metric: RELOAD_FAILED, value: prepared ? 0 : 1 })
    if (!prepared) return
    current = prepared.next
    for (const switchOver of prepared.switches) switchOver()
    // A pass of the old configuration that ended after the new one's resync would leave its settings in place.
    await former.stop()
    retired.push(former.close())
    if (isClosing) return
    current.start()
    current.runtime.log.info({}, 'reloaded')
  }

  async function close(): Promise<void> {
    isClosing = true
    const stopped = reloaded.then(() => current.stop())
    await Promise.all([...listeners.map((listener) => listener.close(current.config.timeouts.call)), stopped])
    await Promise.all([...retired, current.close()])
    await store.close()
  }

  try {
    if (store.joined) throw new Error('Another Gatehouse is already using the state directory')
    await checkTable(store, log, !options.only)
    current = createRevision(first, store.state, meter)
  } catch (error) {
    await store.close()
    throw error
  }
  if (options.only && config.state.table === undefined) log.warn({}, notTheStacksTable(config))
  meter.record({ metric: RELOAD_FAILED, value: 0 })
  current.start()
  return {
    get runtime() {
      return current.runtime
    },
    async listen(at) {
      const listener = await listen(current, at)
      listeners.push(listener)
      return listener.url
    },
    reload: (load) => (reloaded = reloaded.then(() => (isClosing ? undefined : reload(load)))),
    close,
  }
}
