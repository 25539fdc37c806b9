import { idOf, placeOf, type View } from '../../contract/index.ts'
import { INGRESS, INGRESS_CLASS } from '../../kube/kinds.ts'
import type { Ingress, IngressClass } from '../../kube/objects.ts'
import { all } from '../../support/batches.ts'
import { listIn } from './annotations.ts'
import type { Provider, Providers, Setup } from './providers.ts'

const ALB_CONTROLLER = 'ingress.k8s.aws/alb'

type Sources = Pick<View, 'kube' | 'records'>

/** An Ingress that names certificates, and whose load balancer we can serve. */
export interface Consumer {
  ingress: Ingress
  names: string[]
  provider: Provider
}

export const namesIn = (ingress: Ingress, apiGroup: string): string[] =>
  listIn(ingress, `${apiGroup}/managed-certificates`)

/** Where the class does not say, an Ingress stays with the provider that it has: a guess would strip its certificates. */
export async function providerFor({ kube, records }: Sources, ingress: Ingress, { gcp, acm }: Providers) {
  const attached = [gcp, acm].filter(
    (provider) => provider && records.get(idOf({ type: provider.annotation.type, name: placeOf(ingress.metadata) })),
  )
  const name = ingress.metadata.annotations?.['kubernetes.io/ingress.class'] || ingress.spec?.ingressClassName
  if (!name) return attached[0] ?? gcp ?? acm
  const named = [gcp, acm].find((provider) => provider?.ingressClasses.includes(name))
  if (named || !acm) return named
  const ingressClass = await kube.get<IngressClass>(INGRESS_CLASS, undefined, name)
  const isAlb = ingressClass ? ingressClass.spec?.controller === ALB_CONTROLLER : attached.includes(acm)
  return isAlb ? acm : undefined
}

export async function readConsumers(view: Sources, namespace: string, setup: Setup): Promise<Consumer[]> {
  const ingresses = await view.kube.list<Ingress>(INGRESS, { namespace })
  const consumers = await all(
    ingresses.map(async (ingress) => {
      const names = namesIn(ingress, setup.settings.apiGroup)
      const provider = names.length > 0 ? await providerFor(view, ingress, setup.providers) : undefined
      return provider ? [{ ingress, names, provider }] : []
    }),
  )
  return consumers.flat()
}
