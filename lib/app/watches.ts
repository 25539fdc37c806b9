import { setMaxListeners } from 'node:events'
import type { ClusterSettings } from '../config/cluster.ts'
import type { AccessRule, Kind } from '../contract/index.ts'
import { modulesFor } from '../controllers/index.ts'
import { Receiver, type Runtime } from '../engine/index.ts'
import { rightsFor } from '../manifests/install.ts'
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
  const kinds = new Map(
    modules.flatMap(({ routing }) => routing.watches).map((kind) => [`${kind.group}/${kind.resource}`, kind]),
  )
  return [...kinds.values()].flatMap((kind) =>
    letsWatch(rights.cluster, kind)
      ? [{ cluster, kind }]
      : [...rights.byNamespace].flatMap(([namespace, rules]) =>
          letsWatch(rules, kind) ? [{ cluster, kind, namespace }] : [],
        ),
  )
}

/** Watches the clusters that ask for it and that this process runs, until `stop` is aborted. */
export async function runWatches(
  runtime: Runtime,
  clusters: Record<string, ClusterSettings>,
  { stop, requestResync }: { stop: AbortSignal; requestResync: (cluster: string) => void },
): Promise<void> {
  setMaxListeners(0, stop)
  const receiver = new Receiver(runtime)
  const watches = Object.entries(clusters).flatMap(([cluster, settings]) => {
    const api = runtime.targets.find((target) => target.cluster === cluster)?.api
    if (!settings.watch || !api) return []
    return watchesFor(cluster, settings).map(
      (watched) =>
        new Watch(watched, {
          api,
          log: runtime.log,
          receive: (parsed) => receiver.receive(cluster, 'watch', parsed),
          onGap: () => requestResync(cluster),
        }),
    )
  })
  await Promise.all(watches.map((watch) => watch.run(stop)))
}
