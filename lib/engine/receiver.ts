import type { Change, Metric } from '../contract/index.ts'
import { all } from '../support/batches.ts'
import { SECOND } from '../support/time.ts'
import type { Intake } from './runtime.ts'
import { wake } from './wake.ts'

const SKIPPED: Metric = {
  name: 'gatehouse_skipped_events_total',
  help: 'Items of a delivery that could not be understood',
  type: 'counter',
}

/** How stale a cluster's "last event" may be. Writing it for every delivery would cost more than the work does. */
const LAST_EVENT_PRECISION = 10 * SECOND

/** Takes what the triggers have read. When it resolves, the work is durably noted. */
export class Receiver {
  readonly #notedAt = new Map<string, number>()

  constructor(private readonly intake: Intake) {}

  async receive(
    cluster: string,
    trigger: string,
    { changes, skipped }: { changes: Change[]; skipped: number },
  ): Promise<{ accepted: number; skipped: number }> {
    if (skipped > 0) {
      this.intake.meter.record({ metric: SKIPPED, value: skipped, labels: { cluster, trigger } })
      this.intake.log.warn({ cluster, trigger, skipped }, 'skipped items that could not be understood')
    }
    const [accepted] = await all([wake(this.intake, changes), this.#noteEvent(cluster)])
    return { accepted, skipped }
  }

  async #noteEvent(cluster: string): Promise<void> {
    const now = this.intake.clock.now()
    if (now - (this.#notedAt.get(cluster) ?? 0) < LAST_EVENT_PRECISION) return
    await this.intake.state.clusters.update(cluster, { lastEventAt: now })
    this.#notedAt.set(cluster, now)
  }
}
