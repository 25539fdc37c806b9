import type { Readable } from 'node:stream'
import { setTimeout as pause } from 'node:timers/promises'
import { asFailure, Failure, messageOf, type Change, type Kind, type Log } from '../contract/index.ts'
import { failureFor, hasCause, isNotFound, pathOf, type KubeApi } from '../kube/api.ts'
import { backoff } from '../support/backoff.ts'
import { MINUTE, SECOND } from '../support/time.ts'
import { changeFrom, field, readEach, type Parsed } from './change.ts'
import { parseItem } from './json.ts'

/** The server ends a watch after this long. One that stays open a minute longer has lost its connection unnoticed. */
const WATCH_LENGTH = 4 * MINUTE
const RETRIES = { first: 250, max: 15 * SECOND }
/** A watch that ends sooner, with nothing sent, has not worked. */
const SHORTEST_WATCH = SECOND

/** The server cannot go on from our version: it is too old, or is from before etcd was restored. */
const isGap = (error: unknown): boolean =>
  (error instanceof Failure && error.status === 410) || hasCause(error, 'ResourceVersionTooLarge')

/** No object's content is sent, so watching Secrets reads none. */
const metadataOnly = (kind: string): string => `application/json;as=${kind};g=meta.k8s.io;v=v1`

export interface Watched {
  /** An earlier release's role does not allow it, and the controller then does without the kind. */
  optional?: boolean
  cluster: string
  kind: Kind
  namespace?: string
}

export interface WatchParts {
  api: KubeApi
  log: Log
  receive(parsed: Parsed): Promise<unknown>
  /** Called when the watch starts from the present, so that what happened before can be looked for. */
  onGap(): void
  /** Called with the error whenever the watch is found broken, and with none whenever it is found to work. */
  onHealth(error?: unknown): void
}

/** One line of a watch. */
export function readWatchEvent({ cluster, kind }: Watched, event: unknown): Change[] | undefined {
  const type = field(event, 'type')
  if (type === 'BOOKMARK' || type === 'ERROR') return []
  const metadata = field(field(event, 'object'), 'metadata')
  const name = field(metadata, 'name')
  const change = changeFrom(cluster, { ...kind, namespace: field(metadata, 'namespace'), name, cause: 'a watch' })
  if (!change || !name) return undefined
  return [type === 'DELETED' ? { ...change, deleted: true } : change]
}

/** Whatever whole lines have arrived, so that a burst is stored in a few writes. */
async function* linesOf(body: Readable): AsyncGenerator<string[]> {
  let rest = ''
  for await (const chunk of body as AsyncIterable<Buffer>) {
    // Names are ASCII, so a character that is split between chunks is in a field that we do not read.
    const lines = (rest + chunk.toString()).split('\n')
    rest = lines.pop() ?? ''
    if (lines.length > 0) yield lines
  }
}

/** Follows one kind. It keeps a resource version and nothing else. */
export class Watch {
  #version?: string
  #failures = 0
  /** Faults since it was last seen to work. One alone is a dropped connection, and is mended by the next attempt. */
  #faults = 0
  /** What has been logged since it last worked. */
  readonly #reported = new Set<string>()

  constructor(
    private readonly watched: Watched,
    private readonly parts: WatchParts,
  ) {}

  /** Resolves when `stop` is aborted, and never rejects. */
  async run(stop: AbortSignal): Promise<void> {
    do {
      await this.#follow(stop).catch((error: unknown) => stop.aborted || this.#failed(error))
    } while (await pause(backoff(RETRIES, this.#failures + 1), true, { signal: stop }).catch(() => false))
  }

  #failed(error: unknown): void {
    this.#failures++
    if (isGap(error)) this.#version = undefined
    // Neither is a fault: a gap is closed by a resync, and a kind may come later, or never.
    const isMissing = isNotFound(error) || (!!this.watched.optional && asFailure(error).status === 403)
    const isFault = !isGap(error) && !isMissing
    const reason = error instanceof Failure ? error.reason : 'Interrupted'
    this.#log(isFault && !this.#reported.has(reason) ? 'warn' : 'debug', 'the watch was interrupted', messageOf(error))
    if (isFault) this.#reported.add(reason)
    if (isFault && ++this.#faults > 1) this.parts.onHealth(error)
    if (isMissing) this.#healthy()
  }

  #healthy(): void {
    this.#faults = 0
    this.parts.onHealth()
  }

  #worked(): void {
    if (this.#reported.size > 0) this.#log('info', 'the watch works again')
    this.#failures = 0
    this.#reported.clear()
    this.#healthy()
  }

  #log(level: keyof Log, message: string, error?: string): void {
    const { cluster, kind, namespace } = this.watched
    this.parts.log[level]({ cluster, kind: kind.kind, namespace, error }, message)
  }

  async #follow(stop: AbortSignal): Promise<void> {
    const { api } = this.parts
    const path = pathOf(this.watched.kind, this.watched.namespace)
    if (this.#version === undefined) {
      const listing = { path, query: { limit: '1' }, accept: metadataOnly('PartialObjectMetadataList') }
      this.#version = (await api.request<{ metadata: { resourceVersion: string } }>(listing)).metadata.resourceVersion
      this.parts.onGap()
    }
    const query = {
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: this.#version,
      timeoutSeconds: String(WATCH_LENGTH / SECOND),
    }
    const { statusCode: status, body } = await api.open(
      { path, query, accept: metadataOnly('PartialObjectMetadata') },
      stop,
    )
    if (status !== 200) throw failureFor(status, await body.text(), { path })
    const openedAt = Date.now()
    const silence = setTimeout(() => body.destroy(), WATCH_LENGTH + MINUTE)
    // A kind that nobody changes sends nothing for a minute, and should not be shown as broken for so long.
    const steady = setTimeout(() => this.#healthy(), SHORTEST_WATCH)
    try {
      for await (const lines of linesOf(body)) await this.#take(lines.map(parseItem), path)
    } finally {
      clearTimeout(silence)
      clearTimeout(steady)
    }
    if (Date.now() - openedAt >= SHORTEST_WATCH) this.#worked()
    else if (this.#version === query.resourceVersion) throw new Error(`Watching ${path} ended at once`)
  }

  /** The version moves on only once the work is stored, so what could not be stored is sent again. */
  async #take(events: unknown[], path: string): Promise<void> {
    const parsed = readEach(events, (event) => readWatchEvent(this.watched, event))
    if (parsed.changes.length + parsed.skipped > 0) await this.parts.receive(parsed)
    for (const event of events) {
      const object = field(event, 'object')
      if (field(event, 'type') === 'ERROR')
        throw failureFor(Number(field(object, 'code') ?? 500), JSON.stringify(object), { path })
      const version = field(field(object, 'metadata'), 'resourceVersion')
      if (typeof version === 'string' && version) this.#version = version
    }
    this.#worked()
  }
}
