import { stringify } from 'yaml'
import { Kubelet } from '../../infra/sandbox/kubelet.ts'
import { closeRuntime, createRuntime } from '../../lib/app/runtime.ts'
import { secretsFor } from '../../lib/app/secrets.ts'
import { parseConfig } from '../../lib/config/load.ts'
import { fullName } from '../../lib/contract/index.ts'
import { modulesFor, problemsOf } from '../../lib/controllers/index.ts'
import { isResource, resync, work } from '../../lib/engine/index.ts'
import { adminRoutes } from '../../lib/http/admin/index.ts'
import { hookRoutes } from '../../lib/http/hooks.ts'
import { metricsRoute } from '../../lib/http/metrics.ts'
import { createServer } from '../../lib/http/server.ts'
import { EVENT } from '../../lib/kube/kinds.ts'
import { connect } from '../../lib/state/connect.ts'
import { emptyStore } from '../../lib/state/embedded.ts'
import { stateIn } from '../../lib/state/index.ts'
import { Table } from '../../lib/state/table.ts'
import { inParallel } from '../../lib/support/batches.ts'
import { earliest } from '../../lib/support/collections.ts'
import { createLog } from '../../lib/telemetry/log.ts'
import { PrometheusMeter } from '../../lib/telemetry/prometheus.ts'
import { sharedCluster } from './cluster.js'

export const CLUSTER = 'test'
export const ADMIN_TOKEN = 'admin-token-for-tests'
export const WEBHOOK_TOKEN = 'webhook-token-for-tests'

/** A record that has not been stored yet, for a test that fills the table itself. */
export function activeRecord(type, name, createdAt) {
  const unstored = { version: 0, token: 'token', outputs: {} }
  return { type, name, createdAt, state: 'active', origin: 'created', removal: 'delete', ...unstored }
}

/** Stands still until it is moved, so that a slow machine changes nothing. */
export class TestClock {
  time = Date.now()
  now = () => this.time
}

/** What a user does in one cluster. */
class Tenant {
  async apply(...manifests) {
    const applied = await this.kubectl.apply(...manifests)
    await this.settle()
    return applied
  }

  async patch(kind, where, patch, subresource) {
    await this.kubectl.patch(kind, where, patch, subresource)
    await this.settle()
  }

  async delete(kind, where) {
    await this.kubectl.delete(kind, where)
    await this.settle()
  }

  get(kind, where) {
    return this.kubectl.get(kind, where)
  }

  /** The Events about objects of this name. */
  async events(name, reason) {
    const events = (await this.kubectl.list(EVENT)).filter((event) => event.involvedObject.name === name)
    return events
      .filter((event) => (reason ?? event.reason) === event.reason)
      .map(({ type, reason, message }) => ({ type, reason, message }))
  }
}

/** A further cluster of a world. */
class Member extends Tenant {
  constructor(world, name, { cluster, sections, runners }) {
    super()
    Object.assign(this, { name, cluster, sections, kubectl: cluster.kubectl, settle: () => world.settle() })
    this.kubelet = runners && new Kubelet(this.kubectl, runners)
  }

  /** Installs what its sections need, and returns its part of the configuration. */
  async settings(directory) {
    const { server, tls } = this.cluster.plane
    const unsigned = { ...this.sections, server, certificateAuthority: tls.cert, token: 'unknown' }
    const { own } = parseConfig(stringify({ clusters: { own: unsigned } }), `${directory}/gatehouse.yaml`).clusters
    return { ...unsigned, token: await this.cluster.prepareFor(modulesFor(own), own.namespace) }
  }

  listen(deliver) {
    this.cluster.listeners.add((this.deliver = deliver))
  }

  async close() {
    this.cluster.listeners.delete(this.deliver)
    await Promise.all([this.cluster.flush(), this.kubelet?.close()])
    await this.cluster.clean()
  }
}

/**
 * Gatehouse in this process, on the real API server under its own RBAC, with a table of its own. Nothing happens by
 * itself: `settle` delivers the audit events and handles the queue, and moves the clock to do so.
 */
export class World extends Tenant {
  /** Every external call: `{system, name, write}`. Empty it before what you want to count. */
  calls = []
  logs = []
  /** What is in the queue. */
  queued = []
  /** While set, the audit webhook's batches are lost. */
  dropEvents = false
  /** How many queue items are handled at once. */
  workers = 1
  /** `(call, send) => Promise`: lets a test fail, delay or watch any external call. */
  intercept = (_call, send) => send()
  /** Called after every pass, to check what must hold at every moment. */
  afterPass = () => {}
  /** The clusters that have an API server of their own, by name. */
  others = {}

  /**
   * - `sections`: the cluster's part of the configuration; `config`: the top level, where `clusters` adds more of them.
   * - `modules`: controllers in place of the configured ones; `policy`: what the configuration cannot set.
   * - `runners`: starts the kubelet stand-in with these; `[]` only marks workloads available.
   * - `cold`: no pass finds records in memory.
   * - `clock`: share it with the simulators.
   * - `name`: of its cluster. `others`: more clusters by name, each `{cluster, sections, runners}` with an API server of its own.
   */
  static async start({ cluster, clock = new TestClock(), runners, name = CLUSTER, others, ...options } = {}) {
    const world = new World()
    world.name = name
    for (const [other, own] of Object.entries(others ?? {})) world.others[other] = new Member(world, other, own)
    world.cluster = cluster ?? (await sharedCluster())
    world.kubectl = world.cluster.kubectl
    world.clock = clock
    world.kubelet = runners && new Kubelet(world.kubectl, runners)
    world.store = await emptyStore()
    world.client = connect(world.store.location)
    await world.reconfigure(options).catch(async (error) => {
      // An open store would keep the process alive until its timeout.
      await world.store.close()
      throw error
    })
    await world.#flush()
    world.cluster.listeners.add(world.#deliverOwn)
    for (const other of Object.values(world.others)) other.listen((payload) => world.#deliver(payload, [other.name]))
    return world
  }

  /** Starts a new process, as it were: with other settings or the same, on the same table, remembering nothing. */
  async reconfigure(options = {}) {
    const { sections = {}, config = {}, modules } = (this.options = { ...this.options, ...options })
    const { server, tls, directory } = this.cluster.plane
    const others = {}
    for (const other of Object.values(this.others)) others[other.name] = await other.settings(directory)
    const configWith = (token) => {
      const reach = { server, token, certificateAuthority: tls.cert, webhookToken: WEBHOOK_TOKEN }
      const clusters = Object.entries({ [this.name]: sections, ...others, ...config.clusters }).map(([name, own]) => [
        name,
        { ...reach, ...own },
      ])
      this.source = { adminToken: ADMIN_TOKEN, ...config, clusters: Object.fromEntries(clusters) }
      return parseConfig(stringify(this.source), `${directory}/gatehouse.yaml`)
    }
    const settings = configWith('unknown').clusters[this.name]
    this.config = configWith(await this.cluster.prepareFor(modules ?? modulesFor(settings), settings.namespace))
    await this.#stopProcess()
    this.runtime = this.spawn()

    const {
      runtime,
      runtime: { log, secrets, meter },
    } = this
    this.app = createServer({ log, secrets })
    const validate = (cluster, object) => problemsOf(this.config.clusters[cluster], object)
    hookRoutes(this.app, { config: this.config, dispatcher: runtime, secrets, validate })
    adminRoutes(this.app, { config: this.config, runtime, requestResync: (cluster) => this.#resyncOnly(cluster) })
    metricsRoute(this.app, { config: this.config, runtime, meter })
  }

  /** Another worker on the same table and queue. */
  spawn(intercept = (call, send) => this.intercept(call, send)) {
    const around = (call, send) => {
      this.calls.push(call)
      return intercept(call, send)
    }
    const secrets = secretsFor(this.config, this.clock)
    const write = (line) => {
      this.logs.push(JSON.parse(line))
      if (process.env.GATEHOUSE_TEST_LOG) process.stderr.write(line)
    }
    const parts = {
      state: stateIn(new Table(this.client, this.store.location.table, around)),
      queue: {
        enqueue: (items) =>
          around({ system: 'queue', name: 'enqueue', write: true }, async () => void this.queued.push(...items)),
      },
      log: createLog('debug', secrets, { write }),
      meter: new PrometheusMeter(),
      ...{ clock: this.clock, secrets, around },
    }
    const { modules, policy } = this.options
    const runtime = createRuntime(this.config, parts, modules && { modules: () => modules })
    return { ...runtime, policy: { ...runtime.policy, ...policy } }
  }

  #deliverOwn = (payload) =>
    this.#deliver(
      payload,
      Object.keys(this.config.clusters).filter((name) => !this.others[name]),
    )

  async #deliver(payload, clusters) {
    if (this.dropEvents) return
    for (const cluster of clusters) {
      const headers = { authorization: `Bearer ${WEBHOOK_TOKEN}`, 'content-type': 'application/json' }
      const post = async () => this.app.inject({ method: 'POST', url: `/hooks/${cluster}/audit`, headers, payload })
      // A batch can arrive while `reconfigure` is between two processes.
      const send = () => post().catch(() => ({ statusCode: 503 }))
      // The API server sends a batch again when it is refused.
      if ((await send()).statusCode !== 200) this.refused.push(send)
    }
  }
  refused = []

  #flush() {
    return Promise.all([this, ...Object.values(this.others)].map(({ cluster }) => cluster.flush()))
  }

  async #syncKubelets() {
    const synced = await Promise.all([this, ...Object.values(this.others)].map(({ kubelet }) => kubelet?.sync()))
    return synced.some(Boolean)
  }

  /** Works until nothing is left that is due within `horizon` milliseconds. It does not wait for the audit webhook. */
  async drain(horizon = 3000) {
    const end = this.clock.now() + horizon
    let passes = 0
    for (;;) {
      const next = earliest(this.queued.map(({ at }) => at))
      if (next === undefined || next > end) return passes
      if (passes > 20_000) throw new Error(`The engine does not settle: ${JSON.stringify(this.logs.slice(-3))}`)
      this.clock.time = Math.max(this.clock.time, next)
      const due = new Map(this.queued.filter(({ at }) => at <= this.clock.time).map(({ key }) => [fullName(key), key]))
      this.queued = this.queued.filter(({ at }) => at > this.clock.time)
      await inParallel([...due.values()], (key) => this.#handle(key), this.workers)
      passes += due.size
      // Real time passes too, and a loop that never waits should show as one.
      this.clock.time++
    }
  }

  async #handle(key) {
    // Like SQS, the queue brings back an item whose worker failed.
    await work(this.options.cold ? this.#forgetful() : this.runtime, key).catch(() =>
      this.queued.push({ key, at: this.clock.now() + 1000 }),
    )
    await this.afterPass(key)
  }

  #forgetful() {
    const { state, around } = this.runtime
    const { records } = stateIn(new Table(this.client, this.store.location.table, around))
    return { ...this.runtime, state: { ...state, records } }
  }

  /** Delivers events, runs the kubelet and works, until all three are quiet. */
  async settle(horizon = 3000) {
    const end = this.clock.now() + horizon
    for (let rounds = 0; rounds < 200; rounds++) {
      await this.#flush()
      for (const send of this.refused.splice(0)) if ((await send()).statusCode !== 200) this.refused.push(send)
      // What is due now comes before what is due later, and may bring events of its own.
      const busy = (await this.drain(0)) > 0 || (await this.#syncKubelets())
      if (busy) continue
      const next = earliest(this.queued.map(({ at }) => at))
      if (next === undefined || next > Math.max(end, this.clock.now())) return
      await this.drain(next - this.clock.now())
      rounds = 0
    }
    throw new Error(`The world does not settle: ${JSON.stringify(this.logs.slice(-3))}`)
  }

  /** Lets this much time pass, with everything that falls due in it. */
  async advance(milliseconds) {
    const end = this.clock.now() + milliseconds
    await this.settle(milliseconds)
    this.clock.time = Math.max(this.clock.time, end)
  }

  async #resyncOnly(cluster) {
    for (const target of this.runtime.targets)
      if ((cluster ?? target.cluster) === target.cluster) await resync(this.runtime, target)
  }

  async resync() {
    await this.#resyncOnly()
    await this.settle()
  }

  /** Reads the table without being counted or intercepted. */
  get state() {
    return stateIn(new Table(this.client, this.store.location.table, (_call, send) => send()))
  }

  async records(type, cluster = this.name) {
    const { records } = await this.state.records.list(cluster)
    return records.filter((record) => (type ? record.type === type : isResource(record)))
  }

  /** Runs `action` and returns the calls that it caused. */
  async counting(action) {
    this.calls = []
    await action()
    const of = (system, writes) =>
      this.calls.filter((call) => call.system === system && (call.write || !writes)).map(({ name }) => name)
    return { cloud: of('cloud'), table: of('table'), writes: [...of('cloud', true), ...of('cluster', true)] }
  }

  admin(method, url, payload, token = ADMIN_TOKEN) {
    return this.app.inject({ method, url, payload, headers: { authorization: `Bearer ${token}` } })
  }

  async #stopProcess() {
    await this.app?.close()
    if (this.runtime) await closeRuntime(this.runtime)
  }

  async close() {
    this.cluster.listeners.delete(this.#deliverOwn)
    await Promise.all([this.cluster.flush(), ...Object.values(this.others).map((other) => other.close())])
    await Promise.all([this.#stopProcess(), this.kubelet?.close()])
    this.client.destroy()
    await Promise.all([this.store.close(), this.cluster.clean()])
  }
}

/** A world that ends with the test. */
export async function startWorld(t, options) {
  const world = await World.start(options)
  t.teardown(() => world.close())
  return world
}
