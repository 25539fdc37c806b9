import { fullName, messageOf, type Queue, type Clock, type Key, type Log, type QueueItem } from '../contract/index.ts'
import { earliest, memoised } from '../support/collections.ts'
import { HOUR, SECOND } from '../support/time.ts'

const WORKERS = 12
/** One cluster, however noisy or dead, leaves workers for the others. */
const WORKERS_A_CLUSTER = 4

/** The queue of a long-running process: a timer, and a bounded pool of workers. */
export class TimerQueue implements Queue {
  readonly #waiting = new Map<string, { key: Key; times: Set<number> }>()
  readonly #running = new Map<string, { key: Key; done: Promise<void> }>()
  #handler?: (key: Key) => Promise<void>
  #timer?: NodeJS.Timeout

  constructor(
    private readonly clock: Clock,
    private readonly log: Log,
  ) {}

  enqueue(items: QueueItem[]): Promise<void> {
    for (const { key, at } of items)
      memoised(this.#waiting, fullName(key), () => ({ key, times: new Set<number>() })).times.add(at)
    this.#dispatch()
    return Promise.resolve()
  }

  /** Items wait until there is a handler. */
  start(handler: (key: Key) => Promise<void>): void {
    this.#handler = handler
    this.#dispatch()
  }

  /** Lets the running passes finish. */
  async stop(): Promise<void> {
    this.#handler = undefined
    clearTimeout(this.#timer)
    await Promise.all([...this.#running.values()].map(({ done }) => done))
  }

  #dispatch(): void {
    const handler = this.#handler
    if (!handler) return
    const now = this.clock.now()
    const later: number[] = []
    for (const [name, { key, times }] of this.#waiting) {
      const first = earliest(times) ?? now
      if (first > now) later.push(first)
      else if (this.#hasRoomFor(key)) {
        for (const time of times) if (time <= now) times.delete(time)
        if (times.size === 0) this.#waiting.delete(name)
        this.#running.set(name, { key, done: this.#run(key, handler) })
      }
    }
    clearTimeout(this.#timer)
    const next = earliest(later)
    if (next === undefined) return
    this.#timer = setTimeout(
      () => {
        this.#dispatch()
      },
      Math.min(next - now, HOUR),
    )
  }

  #hasRoomFor(key: Key): boolean {
    if (this.#running.size >= WORKERS || this.#running.has(fullName(key))) return false
    return [...this.#running.values()].filter((other) => other.key.cluster === key.cluster).length < WORKERS_A_CLUSTER
  }

  async #run(key: Key, handler: (key: Key) => Promise<void>): Promise<void> {
    const again: QueueItem[] = []
    try {
      await handler(key)
    } catch (error) {
      this.log.error(
        { cluster: key.cluster, key: fullName(key), error: messageOf(error) },
        'the table cannot be reached',
      )
      again.push({ key, at: this.clock.now() + SECOND })
    }
    this.#running.delete(fullName(key))
    await this.enqueue(again)
  }
}
