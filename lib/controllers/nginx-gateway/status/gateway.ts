import type { Records, Report } from '../../../contract/index.ts'
import { besideOthers, unhonoured, verdict, type Cause } from '../../../routes/gateway-api/conditions.ts'
import { GATEWAY, GROUP, HTTP_ROUTE } from '../../../routes/gateway-api/kinds.ts'
import { isValid, type Listener } from '../../../routes/gateway-api/listeners.ts'
import { objectsIn } from '../../../routes/gateway-api/spec.ts'
import type { Verdict } from '../../../support/conditions.ts'
import { refusalsIn, unhonouredIn, type Assessment } from '../assess.ts'
import { overflow } from '../capacity.ts'
import { NGINX_PROXY } from '../kinds.ts'
import { gatewayProblem } from '../problems.ts'
import { attachedTo, isRefused } from '../routes.ts'
import { addressesIn, podProblems, notServing, serving } from './programmed.ts'

function acceptance({ rejection, listeners }: Assessment): Verdict {
  const invalid = listeners.filter((listener) => !isValid(listener)).map(({ name }) => name)
  if (rejection || (invalid.length === 0 && listeners.length > 0))
    return verdict('Accepted', 'The Gateway is accepted', rejection)
  const message = listeners.length > 0 ? `These listeners are not valid: ${invalid.join(', ')}` : 'It has no listener'
  return { type: 'Accepted', ok: invalid.length < listeners.length, reason: 'ListenersNotValid', message }
}

function listenerVerdicts(listener: Listener, waiting: Cause | undefined): Verdict[] {
  const { misspelt, refusal = misspelt, conflict, unresolved } = listener
  const invalid = { reason: 'Invalid', message: (refusal ?? conflict ?? unresolved)?.message ?? '' }
  const pending = waiting && { ...waiting, reason: waiting.reason === 'Invalid' ? 'Invalid' : 'Pending' }
  return [
    verdict('Accepted', 'The listener is accepted', refusal ?? conflict),
    verdict('Programmed', 'The listener is served', isValid(listener) ? pending : invalid),
    verdict('ResolvedRefs', 'Every reference is resolved', unresolved),
    {
      type: 'Conflicted',
      ok: !!conflict,
      reason: conflict?.reason ?? 'NoConflicts',
      message: conflict?.message ?? 'No listener conflicts with it',
    },
  ]
}

export function reportGateway(assessment: Assessment, records: Records, now: number): Report[] {
  const { gateway, listeners, routes, parameters, children, rejection, obstacle } = assessment
  const accepted = acceptance(assessment)
  const waiting = notServing(assessment, accepted, records)
  const addresses = addressesIn(records)
  const unassigned = {
    reason: 'AddressNotAssigned',
    message: `${serving(children)}, but the Service has no address yet`,
  }
  const verdicts = [
    accepted,
    verdict('Programmed', serving(children), waiting ?? (addresses.length > 0 ? undefined : unassigned)),
    ...unhonoured(unhonouredIn(assessment)),
  ]
  const acceptedRoutes = routes.filter((route) => !isRefused(route))
  const status = {
    addresses: addresses.length > 0 ? addresses : null,
    conditions: besideOthers(verdicts, gateway.status?.conditions, gateway, now),
    listeners: listeners.map((listener) => {
      const previous = objectsIn(gateway.status?.listeners).find(({ name }) => name === listener.name)?.conditions
      return {
        name: listener.name,
        supportedKinds: listener.takesRoutes ? [{ group: GROUP, kind: HTTP_ROUTE.kind }] : [],
        attachedRoutes: attachedTo(listener, acceptedRoutes).length,
        conditions: besideOthers(listenerVerdicts(listener, waiting), previous, gateway, now),
      }
    }),
  }

  const problems = [
    ...[rejection, obstacle, overflow(gateway, routes)].filter((problem) => !!problem),
    ...podProblems(assessment, records),
    ...listeners.flatMap(({ misspelt }) => misspelt ?? []),
    ...(assessment.withheld ?? []),
    ...refusalsIn(assessment, gateway),
    ...(children?.missing ?? []).map((secret) =>
      gatewayProblem('CopiedSecretNotFound', gateway, `The Secret ${secret} cannot be copied: it does not exist`),
    ),
  ]
  const own = parameters?.own
  return [
    { kind: GATEWAY, object: gateway, status, problems },
    ...(own ? [{ kind: NGINX_PROXY, object: own, problems: refusalsIn(assessment, own) }] : []),
  ]
}
