import type { Problem } from '../../../contract/index.ts'
import { asksForAcme } from '../../../providers/certificate.ts'
import type { Assessment } from '../assess.ts'
import type { Settings } from '../settings.ts'

/** What the conditions of a Gateway and its dependants say, without what another controller is about to mend. */
export function problemsInConditions(assessment: Assessment, { publishing }: Settings): Problem[] {
  const { listeners, sets, routes, policies, unresolved } = assessment
  const ofListeners = listeners.flatMap(({ owner, refusal, conflict, unresolved }) => {
    const willBeIssued = publishing.acme && asksForAcme(owner) && unresolved?.code === 'InvalidCertificateRef'
    return [refusal, conflict, willBeIssued && unresolved.missing ? undefined : unresolved]
  })
  const ofRoutes = routes.flatMap(({ attachments, unresolved, dropped, gated }) => [
    ...attachments.map(({ refusal }) => refusal),
    ...unresolved.filter((problem) => !(gated?.isWaiting && problem === gated.problem)),
    ...dropped,
  ])
  const ofPolicies = [...policies.backendTls.policies.met].map((policy) => policy.unresolved)
  return [unresolved, ...ofListeners, ...sets.map(({ refusal }) => refusal), ...ofRoutes, ...ofPolicies].filter(
    (problem) => !!problem,
  )
}
