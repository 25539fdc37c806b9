import { idOf, type Resource } from '../../../contract/index.ts'
import { predecessor } from '../../../kube/handover.ts'
import { SERVICE_ACCOUNT } from '../../../kube/kinds.ts'
import { unique } from '../../../support/collections.ts'
import { digest } from '../../../support/hash.ts'
import { imageRefusal } from '../guard.ts'
import type { Parameters } from '../parameters.ts'
import { workloadOf } from '../proxy-schema.ts'
import { isOpenSource, type Settings } from '../settings.ts'
import type { Site } from '../site.ts'
import { CERTIFICATES_DIRECTORY, certificateFiles, configuration } from './configuration.ts'
import { copies, licensing, pullSecrets, readSources, sourceNames } from './copies.ts'
import type { Facts, Family } from './family.ts'
import { imageOf, type PodParts } from './pod.ts'
import { autoscaler, replicasFor } from './scaling.ts'
import { service } from './service.ts'
import { holdsHostPorts, repositoriesIn, workload, workloadKind, workloadManifest } from './workload.ts'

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
  const sources = await readSources(view.kube, settings)
  const replicas = await replicasFor(view, family, options)

  const { repository, tag } = imageOf(proxy, settings)
  const plus = licensing(family, sources, isOpenSource(repository) ? undefined : settings.plus)
  const files = [
    configuration(family, site.render({ directory: CERTIFICATES_DIRECTORY, main: plus.directives })),
    ...certificateFiles(family, site.files),
  ]
  const parts: PodParts = {
    image: `${repository}:${tag}`,
    ports: site.ports,
    volumes: [...files.map(({ volume }) => volume), ...plus.volumes],
    mounts: [...files.map(({ mount }) => mount), ...plus.mounts],
    pullSecrets: pullSecrets(family, sources, settings),
    content: digest([files.map(({ volume }) => volume), plus.content]),
  }

  const account = family.child(SERVICE_ACCOUNT, { metadata: family.metadata(), automountServiceAccountToken: false })
  const needed = [account, ...files.map(({ resource }) => resource)]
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
      { ...service(family, proxy, parts.ports, externalIPs), hosts: site.hosts },
      running,
      ...former,
      ...(options.autoscaling?.enable ? [autoscaler(family, options.autoscaling)] : []),
    ],
    workloadId: idOf(running),
    content: parts.content,
    repositories: repositoriesIn(manifest),
    refusals,
    missing: sourceNames(settings)
      .filter((name) => !sources.has(name))
      .map((name) => `${settings.namespace}/${name}`),
  }
}
