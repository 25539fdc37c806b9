import {
  fullName,
  isJobKey,
  keyName,
  messageOf,
  type Queue,
  type Clock,
  type Key,
  type Log,
  type QueueItem,
} from '../contract/index.ts'
import { backoff } from '../support/backoff.ts'
import { earliest, memoised } from '../support/collections.ts'
import { HOUR, MINUTE, SECOND } from '../support/time.ts'

const WORKERS = 16
const WORKERS_A_CLUSTER = 4
/** The last workers go only to clusters that have none, so a few that are noisy or dead cannot take them all. */
const SHARED_WORKERS = 10

const RETRIES = { first: SECOND, max: MINUTE }

/** Keys take turns by cluster. Jobs take turns by name, so a destination that hangs holds up no other. */
const laneOf = (key: Key): string => (isJobKey(key) ? keyName(key) : key.cluster)

/** The queue of a long-running process: a timer, and a bounded pool of workers for which clusters take turns. */
export class TimerQueue implements Queue {
  readonly #waiting = new Map<string, { key: Key; times: Set<number> }>()
  readonly #running = new Map<string, { key: Key; done: Promise<void> }>()
  /** By lane, the number of the last turn that it had. */
  readonly #turns = new Map<string, number>()
  readonly #failures = new Map<string, number>()
  #turn = 0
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
    const due = new Map<string, Key[]>()
    for (const [name, { key, times }] of this.#waiting) {
      const first = earliest(times) ?? now
      if (first > now) later.push(first)
      else if (!this.#running.has(name)) memoised(due, laneOf(key), () => []).push(key)
    }
    for (let key = this.#next(due); key; key = this.#next(due)) {
      const times = [...(this.#waiting.get(fullName(key))?.times ?? [])].filter((time) => time > now)
      // Entering it anew puts the key behind the others of its cluster.
      this.#waiting.delete(fullName(key))
      if (times.length > 0) this.#waiting.set(fullName(key), { key, times: new Set(times) })
      this.#turns.set(laneOf(key), ++this.#turn)
      this.#running.set(fullName(key), { key, done: this.#run(key, handler) })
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

  /** Takes a due key of the lane that has waited longest for its turn, among those that may have another worker. */
  #next(due: Map<string, Key[]>): Key | undefined {
    const hasRoom = (next: Key) => {
      // Jobs have workers of their own, and so never hold up a pass.
      const running = [...this.#running.values()].filter(({ key }) => isJobKey(key) === isJobKey(next))
      const own = running.filter(({ key }) => laneOf(key) === laneOf(next)).length
      return own < WORKERS_A_CLUSTER && running.length < (own === 0 ? WORKERS : SHARED_WORKERS)
    }
    const lastTurn = (lane: string) => this.#turns.get(lane) ?? 0
    const [first] = [...due].filter(([, [next]]) => next && hasRoom(next)).sort(([a], [b]) => lastTurn(a) - lastTurn(b))
    return first?.[1].shift()
  }

  async #run(key: Key, handler: (key: Key) => Promise<void>): Promise<void> {
    const again: QueueItem[] = []
    try {
      await handler(key)
      this.#failures.delete(fullName(key))
    } catch (error) {
      this.log.error(
        { cluster: key.cluster, key: fullName(key), error: messageOf(error) },
        'the table cannot be reached',
      )
      const failures = (this.#failures.get(fullName(key)) ?? 0) + 1
      this.#failures.set(fullName(key), failures)
      again.push({ key, at: this.clock.now() + backoff(RETRIES, failures) })
    }
    this.#running.delete(fullName(key))
    await this.enqueue(again)
  }
}
