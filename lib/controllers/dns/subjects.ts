// The routes whose deletion must wait until their records are gone, or lead to another cluster.
import { idOf, type KubeObject, type Reader, type Subject } from '../../contract/index.ts'
import { DNS_FINALIZER, publishedSubjects } from '../../routes/gateway-api/finalizers.ts'
import { ROUTE_KINDS } from '../../routes/gateway-api/kinds.ts'
import type { RouteObject } from '../../routes/gateway-api/route-schema.ts'
import { objectsIn } from '../../routes/gateway-api/spec.ts'

export async function subjectsOf(
  kube: Reader,
  published: KubeObject[],
  { type, controllerName }: { type: string; controllerName: string },
): Promise<Subject[]> {
  const publisher = { finalizer: DNS_FINALIZER, kinds: ROUTE_KINDS, resourceOf: (name: string) => idOf({ type, name }) }
  // A route that a Gateway lets go of is on no record, so only its status can show that another installation has it.
  const isServedByAnother = ({ status }: RouteObject) =>
    objectsIn(status?.parents).some((entry) => entry.controllerName !== controllerName)
  return (await publishedSubjects(kube, published, publisher)).map((subject) =>
    subject.foreign ? { ...subject, foreign: isServedByAnother(subject.object as RouteObject) } : subject,
  )
}
