import type { Reader } from '../../contract/index.ts'
import { INGRESS, INGRESS_CLASS } from '../../kube/kinds.ts'
import type { Ingress, IngressClass } from '../../kube/objects.ts'
import { all } from '../../support/batches.ts'
import { listIn } from './annotations.ts'
import type { Provider, Providers, Setup } from './providers.ts'

const ALB_CONTROLLER = 'ingress.k8s.aws/alb'

/** An Ingress that names certificates, and whose load balancer we can serve. */
export interface Consumer {
  ingress: Ingress
  names: string[]
  provider: Provider
}

export const namesIn = (ingress: Ingress, apiGroup: string): string[] =>
  listIn(ingress, `${apiGroup}/managed-certificates`)

export async function providerFor(kube: Reader, ingress: Ingress, { gcp, acm }: Providers) {
  const name = ingress.metadata.annotations?.['kubernetes.io/ingress.class'] || ingress.spec?.ingressClassName
  if (!name) return gcp ?? acm
  const named = [gcp, acm].find((provider) => provider?.ingressClasses.includes(name))
  if (named || !acm) return named
  const ingressClass = await kube.get<IngressClass>(INGRESS_CLASS, undefined, name)
  return ingressClass?.spec?.controller === ALB_CONTROLLER ? acm : undefined
}

export async function readConsumers(kube: Reader, namespace: string, setup: Setup): Promise<Consumer[]> {
  const ingresses = await kube.list<Ingress>(INGRESS, { namespace })
  const consumers = await all(
    ingresses.map(async (ingress) => {
      const names = namesIn(ingress, setup.settings.apiGroup)
      const provider = names.length > 0 ? await providerFor(kube, ingress, setup.providers) : undefined
      return provider ? [{ ingress, names, provider }] : []
    }),
  )
  return consumers.flat()
}
