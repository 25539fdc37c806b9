import type { Kind, KubeObject, Outputs, Records, Resource, ResourceRecord } from '../../../contract/index.ts'
import { DAEMON_SET, DEPLOYMENT } from '../../../kube/kinds.ts'
import { objectId, type Manifest } from '../../../kube/object-driver.ts'
import { isRolledOut, podCounts, type Deployment } from '../../../kube/objects.ts'
import { availabilityOf } from '../../../kube/workload-link.ts'
import { isPlainObject } from '../../../support/hash.ts'
import { repositoryOf } from '../../../support/images.ts'
import { workloadOf, type ProxySpec } from '../proxy-schema.ts'
import type { Family } from './family.ts'
import { patched } from './patches.ts'
import { CONTENT_ANNOTATION, podTemplate, type PodParts } from './pod.ts'

export const workloadKind = ({ kubernetes }: ProxySpec): Kind => (kubernetes?.daemonSet ? DAEMON_SET : DEPLOYMENT)

/** Two pods cannot share a node's port, so the old one has to go first. */
export const holdsHostPorts = (proxy: ProxySpec): boolean => !!workloadOf(proxy).container?.hostPorts?.length

function strategy(proxy: ProxySpec, replicas: number | undefined): object {
  const rollingUpdate = holdsHostPorts(proxy)
    ? { maxUnavailable: 1, maxSurge: 0 }
    : { maxUnavailable: 0, maxSurge: '25%' }
  if (workloadKind(proxy) === DAEMON_SET) return { updateStrategy: { rollingUpdate } }
  // Older ReplicaSets name configuration that is gone, so there is nothing to roll back to.
  return { strategy: { rollingUpdate }, replicas, revisionHistoryLimit: 0 }
}

export function workloadManifest(family: Family, proxy: ProxySpec, parts: PodParts, replicas?: number): Manifest {
  const labels = family.selector
  const selector = { matchLabels: labels }
  const spec = { selector, template: podTemplate(family, proxy, parts), ...strategy(proxy, replicas) }
  const template = { metadata: { labels, annotations: { [CONTENT_ANNOTATION]: parts.content } } }
  const fixed = { metadata: { labels }, spec: { selector, template } }
  return patched({ metadata: family.metadata(), spec }, workloadOf(proxy).patches, fixed)
}

/** The repositories that a workload runs. Patches may have given it any shape. */
export function repositoriesIn(manifest: Manifest): string[] {
  const pod = (manifest as Partial<Deployment>).spec?.template.spec
  const containers: unknown[] = [pod?.containers, pod?.initContainers].flat()
  return containers.filter(isPlainObject).map(({ image }) => repositoryOf(String(image)))
}

/** No old pod is left, and a new one answers. Unlike a finished rollout, this stays true while it scales up. */
function isServing(live: KubeObject): boolean {
  const { total, updated, available, current } = podCounts(live)
  return isRolledOut(live) || (current && updated >= total && available > 0)
}

function rolloutOf(live: KubeObject): Outputs {
  const content = (live as Deployment).spec?.template.metadata?.annotations?.[CONTENT_ANNOTATION]
  return { content, ...availabilityOf(live) }
}

/** From a change of the pods' content until the first time that they all have it. Scaling does not start it again. */
function isRollingOut(record: ResourceRecord | undefined, content: string): boolean {
  return record?.outputs.content !== content || (!!record.notes?.rollingOut && record.readyAt === undefined)
}

export interface Rollout {
  manifest: Manifest
  /** The hash that the pods carry. */
  content: string
  needs: string[]
  replicas?: number
}

export function workload(family: Family, proxy: ProxySpec, records: Records, rollout: Rollout): Resource {
  const { manifest, content, needs, replicas = null } = rollout
  const kind = workloadKind(proxy)
  const rollingOut = isRollingOut(records.get(objectId(kind, family.namespace, family.name)), content) || undefined
  return family.child(kind, manifest, { needs, ready: isServing, outputs: rolloutOf, notes: { replicas, rollingOut } })
}
