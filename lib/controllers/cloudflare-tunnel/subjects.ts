// The objects whose deletion must wait until what was published for them is gone.
import { isTerminating, type KubeObject, type Reader, type Subject } from '../../contract/index.ts'
import { INGRESS } from '../../kube/kinds.ts'
import type { Ingress } from '../../kube/objects.ts'
import { CLOUDFLARE_ACCESS } from '../../routes/access.ts'
import { hasFinalizer, publishedSubjects, TUNNEL_FINALIZER } from '../../routes/gateway-api/finalizers.ts'
import { HTTP_ROUTE } from '../../routes/gateway-api/kinds.ts'
import { hostsIn } from '../../routes/problems.ts'
import { routeId } from './hosts.ts'
import type { Source } from './source.ts'

export const FINALIZERS = {
  ingress: 'strrl.dev/cloudflare-tunnel-ingress-controller-controlled',
  route: TUNNEL_FINALIZER,
  access: `${CLOUDFLARE_ACCESS.group}/access-cleanup`,
}

const leaving = (object: KubeObject) => ({ object, managed: false, waitsFor: hostsIn(object).map(routeId) })

export function ingressSubjects(ours: Ingress[], others: Ingress[]): Subject[] {
  return [
    ...ours.map((object) => (isTerminating(object) ? leaving(object) : { object, managed: true })),
    ...others
      .filter((object) => hasFinalizer(object, FINALIZERS.ingress))
      .map((object) => ({ ...leaving(object), foreign: true })),
  ].map((subject) => ({ ...subject, kind: INGRESS }))
}

export function routeSubjects(kube: Reader, sources: Source[]): Promise<Subject[]> {
  const published = sources.filter(({ hosts }) => hosts.length > 0).map(({ object }) => object)
  return publishedSubjects(kube, published, { finalizer: FINALIZERS.route, kinds: [HTTP_ROUTE], resourceOf: routeId })
}

export const accessSubject = (object: KubeObject): Subject => ({
  kind: CLOUDFLARE_ACCESS,
  object,
  managed: !isTerminating(object),
  finalizer: FINALIZERS.access,
})
