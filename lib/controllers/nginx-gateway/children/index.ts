import { idOf, type Resource } from '../../../contract/index.ts'
import { predecessor } from '../../../kube/handover.ts'
import { SERVICE_ACCOUNT } from '../../../kube/kinds.ts'
import { all } from '../../../support/batches.ts'
import { unique } from '../../../support/collections.ts'
import { digest } from '../../../support/hash.ts'
import { imageRefusal } from '../guard.ts'
import type { Parameters } from '../parameters.ts'
import { workloadOf } from '../proxy-schema.ts'
import { byReload } from '../reload/delivery.ts'
import type { Progress } from '../reload/reports.ts'
import { isOpenSource, type Settings } from '../settings.ts'
import type { Site } from '../site.ts'
import { copies, licensing, pullSecrets, readSources, sourceNames } from './copies.ts'
import { byRollout, type Order } from './delivery.ts'
import type { Facts, Family } from './family.ts'
import { hostPortFor, imageOf, type PodParts } from './pod.ts'
import { reloadsIn } from './rights.ts'
import { autoscaler, replicasFor } from './scaling.ts'
import { service } from './service.ts'
import { holdsHostPorts, repositoriesIn, workload, workloadKind, workloadManifest } from './workload.ts'

/**
 * A worker that is told to stop closes idle connections at once, and so resets any request that is just on its way.
 * With this it answers that request, with `Connection: close`.
 */
const KEEP_ALIVE = 'keepalive_min_timeout 5s;'

/** What a Gateway's objects are made from. */
export interface Blueprint {
  family: Family
  parameters: Parameters
  site: Site
  externalIPs: string[]
}

export interface Children {
  resources: Resource[]
  workloadId: string
  /** The hash that the pods carry once they are up to date. */
  content: string
  /** With pods that reload, how far the present configuration has got. */
  progress?: Progress
  /** Those that the pods run. */
  repositories: string[]
  refusals: string[]
  /** Configured Secrets that do not exist. */
  missing: string[]
}

/** A patch can name an image too. If a Gateway's own patches bring in a refused one, the class's patches apply instead. */
function vettedManifest(
  { family, parameters }: Blueprint,
  parts: PodParts,
  replicas: number | undefined,
  settings: Settings,
) {
  const { proxy, ofClass } = parameters
  const kind = proxy.kubernetes?.daemonSet ? 'daemonSet' : 'deployment'
  const patches = ofClass.kubernetes?.[kind]?.patches
  const manifest = workloadManifest(family, proxy, parts, replicas)
  if (workloadOf(proxy).patches === patches) return { manifest, refusals: [] }

  const vetted = [imageOf(ofClass, settings).repository]
  const refusals = unique(repositoriesIn(manifest)).flatMap(
    (repository) => imageRefusal(repository, vetted, settings) ?? [],
  )
  if (refusals.length === 0) return { manifest, refusals }
  const kubernetes = { [kind]: { ...workloadOf(proxy), patches } }
  return {
    manifest: workloadManifest(family, { ...proxy, kubernetes }, parts, replicas),
    refusals: refusals.map((refusal) => `the patches are left out, because ${refusal}`),
  }
}

/** Throws `TooLarge` or `InvalidParameters` when they cannot be made. */
export async function childrenOf(view: Facts, blueprint: Blueprint, settings: Settings): Promise<Children> {
  const { family, site, externalIPs } = blueprint
  const { proxy } = blueprint.parameters
  const options = workloadOf(proxy)
  const [sources, replicas, reloads] = await all([
    readSources(view.kube, settings),
    replicasFor(view, family, options),
    reloadsIn(view.kube, family.namespace, settings),
  ])

  const { repository, tag } = imageOf(proxy, settings)
  const plus = licensing(family, sources, isOpenSource(repository) ? undefined : settings.plus)
  const order: Order = {
    family,
    proxy,
    site,
    image: `${repository}:${tag}`,
    program: options.container?.debug ? 'nginx-debug' : 'nginx',
    frame: { licence: plus.directives, http: [KEEP_ALIVE] },
    workerShutdownTimeout: settings.workerShutdownTimeout,
  }
  const delivery = reloads ? await byReload(view.kube, order) : byRollout(order)
  const parts: PodParts = {
    image: order.image,
    // To declare a port is to replace the pods when it changes, and only a host port has to be declared.
    ports: site.ports.filter(({ port }) => !reloads || hostPortFor(proxy, port)),
    runtime: delivery.runtime,
    volumes: plus.volumes,
    mounts: plus.mounts,
    pullSecrets: pullSecrets(family, sources, settings),
    content: digest([delivery.runtime.volumes, plus.content]),
  }

  const account = family.child(SERVICE_ACCOUNT, { metadata: family.metadata(), automountServiceAccountToken: false })
  const needed = [account, ...delivery.needed]
  const { manifest, refusals } = vettedManifest(blueprint, parts, replicas, settings)
  const running = workload(family, proxy, view.records, {
    manifest,
    content: parts.content,
    needs: needed.map(idOf),
    replicas,
  })
  const at = { kind: workloadKind(proxy), namespace: family.namespace, name: family.name }
  const former = holdsHostPorts(proxy) ? [] : await predecessor(view, at)
  return {
    resources: [
      // The workload does not need these: a copy must go with its source even if no pod can start without it.
      ...copies(family, sources),
      ...needed,
      ...delivery.others,
      { ...service(family, proxy, site.ports, externalIPs), hosts: site.hosts },
      running,
      ...former,
      ...(options.autoscaling?.enable ? [autoscaler(family, options.autoscaling)] : []),
    ],
    workloadId: idOf(running),
    content: parts.content,
    progress: delivery.progress,
    repositories: repositoriesIn(manifest),
    refusals,
    missing: sourceNames(settings)
      .filter((name) => !sources.has(name))
      .map((name) => `${settings.namespace}/${name}`),
  }
}
