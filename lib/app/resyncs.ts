import { messageOf } from '../contract/index.ts'
import { resync } from '../engine/resync.ts'
import type { Runtime, Target } from '../engine/runtime.ts'
import { inParallel } from '../support/batches.ts'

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
  #timer?: NodeJS.Timeout
  #stopped = false

  constructor(private readonly runtime: Runtime) {}

  start(interval: number): void {
    this.request()
    // setInterval overflows beyond 24 days.
    this.#timer = setInterval(
      () => {
        this.request()
      },
      Math.min(interval, 2 ** 31 - 1),
    )
  }

  request(cluster?: string): void {
    if (this.#stopped) return
    for (const target of this.runtime.targets) {
      if (cluster !== undefined && cluster !== target.cluster) continue
      this.#again.add(target)
      if (!this.#running.has(target)) this.#running.set(target, this.#run(target))
    }
  }

  async stop(): Promise<void> {
    this.#stopped = true
    clearInterval(this.#timer)
    this.#again.clear()
    await Promise.all(this.#running.values())
  }

  async #run(target: Target): Promise<void> {
    while (this.#again.delete(target)) {
      await resync(this.runtime, target).catch((error: unknown) => {
        this.runtime.log.error(
          { cluster: target.cluster, controller: target.name, error: messageOf(error) },
          'resync failed',
        )
      })
    }
    this.#running.delete(target)
  }
}
