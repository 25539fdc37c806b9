import type { KubeObject, Records, Report } from '../../../contract/index.ts'
import { besideOthers, unhonoured, verdict, type Cause } from '../../../routes/gateway-api/conditions.ts'
import { letsAnyClientIn } from '../../../routes/gateway-api/gateway-tls.ts'
import { GATEWAY, LISTENER_SET } from '../../../routes/gateway-api/kinds.ts'
import type { ParsedSet } from '../../../routes/gateway-api/listener-sets.ts'
import { isValid, type Listener } from '../../../routes/gateway-api/listeners.ts'
import { groupBy } from '../../../support/collections.ts'
import type { Verdict } from '../../../support/conditions.ts'
import { refusalsIn, unhonouredIn, type Assessment } from '../assess.ts'
import { overflow } from '../capacity.ts'
import { NGINX_PROXY } from '../kinds.ts'
import { gatewayProblem } from '../problems.ts'
import { byListener, isRefused } from '../routes.ts'
import { acceptance, listenerStatus } from './listeners.ts'
import { addressesIn, notServing, podProblems, serving } from './programmed.ts'

const INSECURE: Verdict = {
  type: 'InsecureFrontendValidationMode',
  ok: true,
  reason: 'ConfigurationChanged',
  message: 'Clients without a valid certificate are let in',
}

/** A Gateway that names its addresses has those, whatever else its Service was given. */
function addressesOf(assessment: Assessment, records: Records) {
  const [asked, assigned] = [assessment.spec?.addresses ?? [], addressesIn(assessment, records)]
  const named = assigned.filter(({ value }) => asked.some((address) => address.value === value))
  return named.length > 0 && asked.every(({ value }) => value) ? named : assigned
}

const closedAmong = (listeners: Listener[]) => listeners.flatMap(({ closed }) => closed ?? [])

function problemsOf(assessment: Assessment, own: Listener[], records: Records) {
  const { gateway, routes, children, rejection, obstacle } = assessment
  return [
    ...[rejection, obstacle, overflow(gateway, routes)].filter((problem) => !!problem),
    ...podProblems(assessment, records),
    ...closedAmong(own),
    ...(assessment.withheld ?? []),
    ...refusalsIn(assessment, gateway),
    ...(children?.missing ?? []).map((secret) =>
      gatewayProblem('CopiedSecretNotFound', gateway, `The Secret ${secret} cannot be copied: it does not exist`),
    ),
  ]
}

function setVerdicts(
  { refusal, ignored }: ParsedSet,
  listeners: Listener[],
  parent: Verdict,
  waiting?: Cause,
): Verdict[] {
  const orphaned = parent.ok
    ? undefined
    : { reason: 'ParentNotAccepted', message: `The Gateway is not accepted: ${parent.message}` }
  const accepted = acceptance(LISTENER_SET.kind, listeners, refusal ?? orphaned)
  const unserved = accepted.ok ? waiting && { ...waiting, reason: 'Pending' } : accepted
  return [accepted, verdict('Programmed', 'Its valid listeners are served', unserved), ...unhonoured(ignored)]
}

/** The reports on a Gateway, on its ListenerSets and on its own NginxProxy. */
export function reportGateway(assessment: Assessment, records: Records, now: number): Report[] {
  const { gateway, spec, listeners, sets, routes, parameters, children, rejection, unresolved } = assessment
  const byOwner = groupBy(listeners, ({ owner }) => owner)
  const of = (owner: KubeObject) => byOwner.get(owner) ?? []
  const own = acceptance(GATEWAY.kind, of(gateway), rejection)
  // A ListenerSet's listeners are served even when none of the Gateway's own can be.
  const accepted = { ...own, ok: own.ok || (!rejection && listeners.some(isValid)) }
  const waiting = notServing(assessment, accepted, records)
  const attached = byListener(routes.filter((route) => !isRefused(route)))
  const statusOf = (owner: KubeObject) =>
    of(owner).map((it) => listenerStatus(it, attached.get(it)?.length ?? 0, waiting, now))

  const ofSets = sets.map((set) => ({ ...set, verdicts: setVerdicts(set, of(set.object), accepted, waiting) }))
  const addresses = addressesOf(assessment, records)
  const unassigned = {
    reason: 'AddressNotAssigned',
    message: `${serving(children)}, but the ${assessment.usesTunnel ? 'tunnel' : 'Service'} has no address yet`,
  }
  const verdicts = [
    accepted,
    verdict('Programmed', serving(children), waiting ?? (addresses.length > 0 ? undefined : unassigned)),
    ...(spec?.tls?.backend?.clientCertificateRef
      ? [verdict('ResolvedRefs', 'The client certificate is valid', unresolved)]
      : []),
    ...(letsAnyClientIn(spec?.tls) ? [INSECURE] : []),
    ...unhonoured(unhonouredIn(assessment)),
  ]
  const status = {
    addresses: assessment.usesTunnel ? undefined : addresses.length > 0 ? addresses : null,
    conditions: besideOthers(verdicts, gateway.status?.conditions, gateway, now),
    listeners: statusOf(gateway),
    attachedListenerSets: sets.length > 0 ? ofSets.filter(({ verdicts: [first] }) => first?.ok).length : null,
  }
  return [
    { kind: GATEWAY, object: gateway, status, problems: problemsOf(assessment, of(gateway), records) },
    ...ofSets.map(({ object, verdicts }) => ({
      ...{ kind: LISTENER_SET, object, problems: closedAmong(of(object)) },
      status: {
        conditions: besideOthers(verdicts, object.status?.conditions, object, now),
        listeners: statusOf(object),
      },
    })),
    ...(parameters?.own
      ? [{ kind: NGINX_PROXY, object: parameters.own, problems: refusalsIn(assessment, parameters.own) }]
      : []),
  ]
}
