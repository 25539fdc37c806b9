// The objects whose deletion must wait until what was published for them is gone.
import { isTerminating, type KubeObject, type Reader, type Subject } from '../../contract/index.ts'
import { INGRESS } from '../../kube/kinds.ts'
import type { Ingress } from '../../kube/objects.ts'
import { CLOUDFLARE_ACCESS } from '../../routes/access.ts'
import { HTTP_ROUTE } from '../../routes/gateway-api/kinds.ts'
import { hostsIn } from '../../routes/problems.ts'
import { routeId } from './hosts.ts'
import type { Source } from './source.ts'

export const FINALIZERS = {
  ingress: 'strrl.dev/cloudflare-tunnel-ingress-controller-controlled',
  route: 'gatehouse.dev/cloudflare-tunnel',
  access: `${CLOUDFLARE_ACCESS.group}/access-cleanup`,
}

const has = (finalizer: string) => (object: KubeObject) => !!object.metadata.finalizers?.includes(finalizer)

const leaving = (object: KubeObject) => ({ object, managed: false, waitsFor: hostsIn(object).map(routeId) })

export function ingressSubjects(ours: Ingress[], others: Ingress[]): Subject[] {
  return [
    ...ours.map((object) => (isTerminating(object) ? leaving(object) : { object, managed: true })),
    ...others.filter(has(FINALIZERS.ingress)).map((object) => ({ ...leaving(object), foreign: true })),
  ].map((subject) => ({ ...subject, kind: INGRESS }))
}

export async function routeSubjects(kube: Reader, sources: Source[]): Promise<Subject[]> {
  const ours = new Map(
    sources.filter(({ hosts }) => hosts.length > 0).map(({ object }) => [object.metadata.uid, object]),
  )
  const finalized = await kube.list(HTTP_ROUTE, { where: has(FINALIZERS.route) })
  return [
    ...[...ours.values()].map((object) => ({ object, managed: true })),
    ...finalized
      .filter(({ metadata }) => !ours.has(metadata.uid))
      .map((object) => ({ ...leaving(object), foreign: !isTerminating(object) })),
  ].map((subject) => ({ ...subject, kind: HTTP_ROUTE, finalizer: FINALIZERS.route }))
}

export const accessSubject = (object: KubeObject): Subject => ({
  kind: CLOUDFLARE_ACCESS,
  object,
  managed: !isTerminating(object),
  finalizer: FINALIZERS.access,
})
