import { idOf, placeOf, type Problem, type View } from '../../contract/index.ts'
import { INGRESS, INGRESS_CLASS } from '../../kube/kinds.ts'
import type { Ingress, IngressClass } from '../../kube/objects.ts'
import { CLASS_ANNOTATION } from '../../routes/ingress.ts'
import { all } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { listIn } from './annotations.ts'
import { ignoredOnIngress, misspeltNames, namesAnnotation } from './misspelt.ts'
import { certificateProblem } from './problems.ts'
import type { Provider, Providers, Setup } from './providers.ts'
import type { Settings } from './settings.ts'

const ALB_CONTROLLER = 'ingress.k8s.aws/alb'

type Sources = Pick<View, 'kube' | 'records'>

/** An Ingress that names certificates, and whose load balancer we can serve. */
export interface Consumer {
  ingress: Ingress
  names: string[]
  provider: Provider
}

export const namesIn = (ingress: Ingress, apiGroup: string): string[] => listIn(ingress, namesAnnotation(apiGroup))

export function namesInAnyGroup(ingress: Ingress): string[] {
  const keys = Object.keys(ingress.metadata.annotations ?? {}).filter((key) => key.endsWith(namesAnnotation('')))
  return unique(keys.flatMap((key) => listIn(ingress, key)))
}

/** Where the class does not say, an Ingress stays with the provider that it has: a guess would strip its certificates. */
export async function providerFor({ kube, records }: Sources, ingress: Ingress, { gcp, acm }: Providers) {
  const attached = [gcp, acm].filter(
    (provider) => provider && records.get(idOf({ type: provider.annotation.type, name: placeOf(ingress.metadata) })),
  )
  const name = ingress.metadata.annotations?.[CLASS_ANNOTATION] || ingress.spec?.ingressClassName
  if (!name) return attached[0] ?? gcp ?? acm
  const named = [gcp, acm].find((provider) => provider?.ingressClasses.includes(name))
  if (named || !acm) return named
  const ingressClass = await kube.get<IngressClass>(INGRESS_CLASS, undefined, name)
  const isAlb = ingressClass ? ingressClass.spec?.controller === ALB_CONTROLLER : attached.includes(acm)
  return isAlb ? acm : undefined
}

export function classNotServed(ingress: Ingress, { acme }: Settings): Problem {
  const message = 'Its class is not among the ingressClasses of a provider, so no certificate is attached to it'
  const hint = acme ? ". A certificate from acme is in a Secret of its object's name: name that in spec.tls" : ''
  return certificateProblem('IngressClassNotServed', ingress, message + hint)
}

/** What one Ingress has to do with certificates. */
export interface Reading {
  ingress: Ingress
  consumer?: Consumer
  /** It names none, but seems to have meant to. What is attached to it stays. */
  unclear: boolean
  problems: Problem[]
}

export async function readIngresses(view: Sources, namespace: string, setup: Setup): Promise<Reading[]> {
  const { apiGroup } = setup.settings
  const ingresses = await view.kube.list<Ingress>(INGRESS, { namespace })
  const readings = await all(
    ingresses.map(async (ingress): Promise<Reading> => {
      const names = namesIn(ingress, apiGroup)
      const problems = ignoredOnIngress(ingress, apiGroup)
      if (names.length === 0) return { ingress, problems, unclear: misspeltNames(ingress, apiGroup).length > 0 }
      const provider = await providerFor(view, ingress, setup.providers)
      if (!provider)
        return { ingress, problems: [...problems, classNotServed(ingress, setup.settings)], unclear: false }
      return { ingress, consumer: { ingress, names, provider }, problems, unclear: false }
    }),
  )
  return readings.filter(({ consumer, problems }) => consumer !== undefined || problems.length > 0)
}
