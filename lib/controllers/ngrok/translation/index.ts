// With `ngrok.ingress`, Ingresses and LoadBalancer Services become AgentEndpoints and CloudEndpoints, as they do with the
// operator. Those are then published like any that a user wrote.
import { isOfKind, type Installation, type KubeObject, type Problem, type Reader } from '../../../contract/index.ts'
import { allow, READ } from '../../../kube/access.ts'
import { ENDPOINT_SLICE, INGRESS, INGRESS_CLASS, SERVICE } from '../../../kube/kinds.ts'
import type { Ingress, Service } from '../../../kube/objects.ts'
import { ingressClassFor, namesClass } from '../../../routes/ingress.ts'
import { AGENT, CLOUD } from '../kinds.ts'
import { INGRESSES, keyFor } from '../routing.ts'
import type { IngressSettings } from '../settings.ts'
import { parseIngress } from './ingress-source.ts'
import { isOfOurClass, parseService } from './service-source.ts'

export function translationInstallation(settings: IngressSettings): Installation {
  return {
    objects: [ingressClassFor(settings)],
    clusterRules: [
      ...[INGRESS, SERVICE].flatMap((kind) => [
        allow([...READ, 'patch'], kind),
        allow(['patch'], kind, { subresource: 'status' }),
      ]),
      allow(READ, INGRESS_CLASS),
      allow(['list'], ENDPOINT_SLICE),
      ...[AGENT, CLOUD].map((kind) => allow(['create', 'delete'], kind)),
    ],
  }
}

export async function translationKeys(kube: Reader, settings: IngressSettings): Promise<string[]> {
  const services = (await kube.list<Service>(SERVICE)).filter((service) => isOfOurClass(service, settings))
  return [INGRESSES, ...services.map(({ metadata }) => keyFor(SERVICE, metadata))]
}

export function validateSource(object: KubeObject, settings: IngressSettings): Problem[] {
  if (isOfKind(object, INGRESS) && namesClass(object as Ingress, settings))
    return parseIngress(object as Ingress).problems
  const isOurService = isOfKind(object, SERVICE) && isOfOurClass(object as Service, settings)
  return isOurService ? parseService(object as Service).problems : []
}
