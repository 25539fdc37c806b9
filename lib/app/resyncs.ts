import { messageOf } from '../contract/index.ts'
import { resync, type Runtime, type Target } from '../engine/index.ts'
import { targetsIn } from '../operations/clusters.ts'
import { backoff } from '../support/backoff.ts'
import { inParallel } from '../support/batches.ts'
import { LONGEST_TIMER, MINUTE, SECOND } from '../support/time.ts'

const RETRIES = { first: 2 * SECOND, max: 5 * MINUTE }

/** Leaves the request in the table for those clusters that another process runs. */
export async function forwardResync({ state, targets, clock }: Runtime, cluster?: string): Promise<void> {
  const names = cluster === undefined ? (await state.clusters.list()).map(({ name }) => name) : [cluster]
  const elsewhere = names.filter((name) => !targets.some((target) => target.cluster === name))
  await inParallel(elsewhere, (name) => state.clusters.update(name, { resyncRequestedAt: clock.now() }))
}

/** The resync schedule of a long-running process. Each controller of each cluster runs on its own. */
export class Resyncs {
  readonly #running = new Map<Target, Promise<void>>()
  /** A resync that was already running may have read too early for whoever asks now. */
  readonly #again = new Set<Target>()
  readonly #afterGap = new Set<Target>()
  readonly #retries = new Map<Target, { failures: number; timer: NodeJS.Timeout }>()
  #timer?: NodeJS.Timeout
  #stopped = false

  constructor(private readonly runtime: Runtime) {}

  start(interval: number): void {
    this.closeGap()
    this.#timer = setInterval(() => this.request(), Math.min(interval, LONGEST_TIMER))
  }

  request(cluster?: string): void {
    for (const target of targetsIn(this.runtime, cluster)) this.#start(target)
  }

  /** Looks for what changed while this process was not listening. */
  closeGap(cluster?: string): void {
    for (const target of targetsIn(this.runtime, cluster)) this.#afterGap.add(target)
    this.request(cluster)
  }

  async stop(): Promise<void> {
    this.#stopped = true
    clearInterval(this.#timer)
    this.#again.clear()
    await Promise.all(this.#running.values())
  }

  #start(target: Target): void {
    if (this.#stopped) return
    this.#again.add(target)
    if (!this.#running.has(target)) this.#running.set(target, this.#run(target))
  }

  /** A cluster that was down at start should not wait a whole interval for its first pass. */
  #retry(target: Target, failed: boolean): void {
    const { failures = 0, timer } = this.#retries.get(target) ?? {}
    clearTimeout(timer)
    this.#retries.delete(target)
    if (!failed) return
    const next = setTimeout(() => this.#start(target), backoff(RETRIES, failures + 1)).unref()
    this.#retries.set(target, { failures: failures + 1, timer: next })
  }

  async #run(target: Target): Promise<void> {
    while (this.#again.delete(target)) {
      const afterGap = this.#afterGap.delete(target)
      const heartbeat = await resync(this.runtime, target, { afterGap }).catch((failure: unknown) => {
        const error = messageOf(failure)
        this.runtime.log.error({ cluster: target.cluster, controller: target.name, error }, 'resync failed')
        return { error }
      })
      this.#retry(target, heartbeat?.error !== undefined)
    }
    this.#running.delete(target)
  }
}
