// A Gateway serves a route for as long as it exists. So a publisher's finalizer keeps it served until DNS has left.
import { isTerminating, type Kind, type KubeObject, type Reader, type Subject } from '../../contract/index.ts'
import { all } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { hostsIn } from '../problems.ts'
import { idAsParent, parentId, parentsOf } from './attachment.ts'
import { intersect } from './hostnames.ts'
import { GATEWAY, HTTP_ROUTE, LISTENER_SET } from './kinds.ts'
import { OptionalKinds } from './optional-kinds.ts'
import type { RouteObject } from './route-schema.ts'

export const TUNNEL_FINALIZER = 'gatehouse.dev/cloudflare-tunnel'
export const DNS_FINALIZER = 'gatehouse.dev/dns'

export const hasFinalizer = ({ metadata }: KubeObject, finalizer: string): boolean =>
  !!metadata.finalizers?.includes(finalizer)

/** It is being deleted, and will be gone as soon as DNS has left. */
export const awaitsOnlyPublishers = (route: KubeObject): boolean =>
  isTerminating(route) && !!route.metadata.finalizers?.every((it) => it === TUNNEL_FINALIZER || it === DNS_FINALIZER)

export interface Publisher {
  finalizer: string
  kinds: Kind[]
  /** The id of the resource that must be gone, or up to date, before a route with this host goes. */
  resourceOf: (host: string) => string
}

/** Its own hostnames, and those that it takes from the listeners of its parents. */
async function hostsOf(optional: OptionalKinds, route: RouteObject): Promise<string[]> {
  const refs = parentsOf(route)
  const kinds = [GATEWAY, LISTENER_SET].filter(({ kind }) => refs.some((ref) => ref.kind === kind))
  const candidates = (await all(kinds.map((kind) => optional.visible(kind)))).flat()
  const parents = candidates.filter((it) => refs.some((ref) => parentId(ref) === idAsParent(it)))
  const own = hostsIn(route)
  return unique([...own, ...parents.flatMap(hostsIn).flatMap((hostname) => intersect(hostname, own))])
}

/** The routes that are published, and those that no longer are and still have the finalizer. */
export async function publishedSubjects(
  kube: Reader,
  published: KubeObject[],
  publisher: Publisher,
): Promise<Subject[]> {
  const { finalizer, kinds, resourceOf } = publisher
  const ours = new Map(published.map((object) => [object.metadata.uid, object]))
  const optional = new OptionalKinds(kube, (kind) => kind === HTTP_ROUTE)
  const subjectsOf = async (kind: Kind): Promise<Subject[]> => {
    const finalized = await optional.visible<RouteObject>(kind, { where: (it) => hasFinalizer(it, finalizer) })
    const leaving = finalized
      .filter(({ metadata }) => !ours.has(metadata.uid))
      .map(async (object) => {
        const hosts = isTerminating(object) ? await hostsOf(optional, object) : hostsIn(object)
        return { object, managed: false, foreign: !isTerminating(object), waitsFor: hosts.map(resourceOf) }
      })
    const staying = [...ours.values()]
      .filter((it) => it.kind === kind.kind)
      .map((object) => ({ object, managed: true }))
    return [...staying, ...(await all(leaving))].map((subject) => ({ ...subject, kind, finalizer }))
  }
  return (await all(kinds.map(subjectsOf))).flat()
}
