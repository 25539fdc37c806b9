import type { Problem } from '../../contract/index.ts'
import { annotationField } from '../../routes/annotations.ts'
import { same } from '../../support/hash.ts'
import { misfits } from '../../support/fields.ts'
import { agentSpec, cloudSpec, domainSpec, type Domain } from './crds.ts'
import type { Endpoint } from './endpoint-domain.ts'
import { AGENT } from './kinds.ts'
import { ngrokProblem } from './problems.ts'

// What an object says and the controller would otherwise pass over.

/** Nothing is exposed without these. Any other unknown field may have been meant to restrict the endpoint. */
const HARMLESS = ['description', 'metadata']

/** The operator reads these annotations on Ingresses, Gateways and Services, and an endpoint has a field for each. */
const FIELDS_FOR = new Map([
  ['traffic-policy', 'trafficPolicy'],
  ['bindings', 'bindings'],
  ['description', 'description'],
  ['metadata', 'metadata'],
])

function misplacedAnnotations(object: Endpoint): Problem[] {
  return Object.keys(object.metadata.annotations ?? {}).flatMap((annotation) => {
    const meant = FIELDS_FOR.get(/^(?:k8s\.)?ngrok\.com\/(.+)/.exec(annotation)?.[1] ?? '')
    if (!meant) return []
    const exposes = !HARMLESS.includes(meant) && !Object.keys(object.spec ?? {}).some((key) => key.startsWith(meant))
    const message = `The annotation ${annotation} has no effect on an endpoint: use spec.${meant}`
    const field = annotationField(annotation)
    return [ngrokProblem(exposes ? 'InvalidField' : 'FieldIgnored', object, message, { field })]
  })
}

/** With an error among these, the endpoint must be neither published nor changed. */
export function unreadInEndpoint(object: Endpoint): Problem[] {
  const inSpec = misfits(object.kind === AGENT.kind ? agentSpec : cloudSpec, object.spec, 'spec').map(
    ({ field, message, meant = '' }) =>
      ngrokProblem(HARMLESS.includes(meant) ? 'FieldIgnored' : 'InvalidField', object, message, { field }),
  )
  return [...inSpec, ...misplacedAnnotations(object)]
}

export const misspellsReclaimPolicy = ({ spec }: Domain): boolean =>
  misfits(domainSpec, spec, 'spec').some(({ meant }) => meant === 'reclaimPolicy')

export function unreadInDomain(object: Domain): Problem[] {
  const { region, resolvesTo, resolves_to: older } = object.spec ?? {}
  const problems = misfits(domainSpec, object.spec, 'spec').map(({ field, message }) =>
    ngrokProblem('FieldIgnored', object, message, { field }),
  )
  if (region) {
    const message = 'spec.region is ignored, as it is by the operator since 0.22: use spec.resolvesTo'
    problems.push(ngrokProblem('RegionIgnored', object, message, { field: 'spec.region' }))
  }
  if (resolvesTo?.length && older?.length && !same(resolvesTo, older)) {
    const message = 'spec.resolves_to is ignored, because spec.resolvesTo is set'
    problems.push(ngrokProblem('FieldIgnored', object, message, { field: 'spec.resolves_to' }))
  }
  return problems
}
