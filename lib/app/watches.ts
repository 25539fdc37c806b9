import { setMaxListeners } from 'node:events'
import type { ClusterSettings } from '../config/cluster.ts'
import type { AccessRule, Kind } from '../contract/index.ts'
import { modulesFor } from '../controllers/index.ts'
import { printable, Receiver, type Runtime } from '../engine/index.ts'
import { rightsFor } from '../manifests/install.ts'
import { unique } from '../support/collections.ts'
import { same } from '../support/hash.ts'
import { Watch, type Watched } from '../triggers/watch.ts'

const letsWatch = (rules: AccessRule[], { group, resource }: Kind): boolean =>
  rules.some(
    ({ apiGroups, resources, verbs, resourceNames }) =>
      !resourceNames && apiGroups.includes(group) && resources.includes(resource) && verbs.includes('watch'),
  )

/** Each kind that matters, wherever our own RBAC lets us watch it. Secrets it does not: that right would read them all. */
export function watchesFor(cluster: string, settings: ClusterSettings): Watched[] {
  const modules = modulesFor(settings)
  const rights = rightsFor(modules, settings.namespace)
  const wanted = rightsFor(modules, settings.namespace, { optional: true })
  const kinds = new Map(
    modules.flatMap(({ routing }) => routing.watches).map((kind) => [`${kind.group}/${kind.resource}`, kind]),
  )
  return [...kinds.values()].flatMap((kind): Watched[] =>
    letsWatch(wanted.cluster, kind)
      ? [{ cluster, kind, optional: !letsWatch(rights.cluster, kind) }]
      : [...rights.byNamespace].flatMap(([namespace, rules]) =>
          letsWatch(rules, kind) ? [{ cluster, kind, namespace }] : [],
        ),
  )
}

/** Keeps in the table which of a cluster's watches are broken, for status. It writes only when that changes. */
class BrokenWatches {
  readonly #errors = new Map<Watched, string>()
  /** The kinds that the table names. Until it has been read, an earlier process may have left any there. */
  #stored?: string[]
  /** The last write. Each waits for the one before, and none rejects. */
  written = Promise.resolve()

  constructor(
    private readonly runtime: Runtime,
    private readonly cluster: string,
  ) {}

  note(watched: Watched, error: unknown): void {
    if (error === undefined) this.#errors.delete(watched)
    else this.#errors.set(watched, printable(this.runtime, error))
    // Watches report again and again, so a write that fails is repeated.
    this.written = this.written.then(() => this.#store()).catch(() => (this.#stored = undefined))
  }

  async #store(): Promise<void> {
    const { clusters } = this.runtime.state
    this.#stored ??= (await clusters.get(this.cluster)).brokenWatch?.kinds ?? []
    const kinds = unique([...this.#errors.keys()].map(({ kind }) => kind.kind))
    if (same(kinds, this.#stored)) return
    const [error] = this.#errors.values()
    // What a resync found meanwhile is explained by the broken watch.
    await clusters.update(this.cluster, { brokenWatch: error ? { kinds, error } : undefined, missed: undefined })
    this.#stored = kinds
  }
}

/** Watches the clusters that ask for it and that this process runs, until `stop` is aborted. */
export async function runWatches(
  runtime: Runtime,
  clusters: Record<string, ClusterSettings>,
  { stop, onGap }: { stop: AbortSignal; onGap: (cluster: string) => void },
): Promise<void> {
  setMaxListeners(0, stop)
  const receiver = new Receiver(runtime)
  const watching = Object.entries(clusters).map(async ([cluster, settings]) => {
    const api = runtime.targets.find((target) => target.cluster === cluster)?.api
    if (!settings.watch || !api) return
    const broken = new BrokenWatches(runtime, cluster)
    const watches = watchesFor(cluster, settings).map(
      (watched) =>
        new Watch(watched, {
          api,
          log: runtime.log,
          receive: (parsed) => receiver.receive(cluster, 'watch', parsed),
          onGap: () => onGap(cluster),
          onHealth: (error) => broken.note(watched, error),
        }),
    )
    await Promise.all(watches.map((watch) => watch.run(stop)))
    await broken.written
  })
  await Promise.all(watching)
}
