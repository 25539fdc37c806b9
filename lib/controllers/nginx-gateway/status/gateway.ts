import {
  idOf,
  isTransient,
  type Problem,
  type Records,
  type Report,
  type ResourceRecord,
} from '../../../contract/index.ts'
import { addressFrom, OBJECT } from '../../../kube/object-driver.ts'
import { besideOthers, unhonoured, verdict, type Cause } from '../../../routes/gateway-api/conditions.ts'
import type { Gateway } from '../../../routes/gateway-api/gateway-schema.ts'
import { GATEWAY, GROUP, HTTP_ROUTE } from '../../../routes/gateway-api/kinds.ts'
import { isValid, type Listener } from '../../../routes/gateway-api/listeners.ts'
import { objectsIn } from '../../../routes/gateway-api/spec.ts'
import type { Verdict } from '../../../support/conditions.ts'
import { refusalsIn, unhonouredIn, type Assessment } from '../assess.ts'
import { overflow } from '../capacity.ts'
import type { Children } from '../children/index.ts'
import type { GatewayAddress } from '../children/service.ts'
import { NGINX_PROXY } from '../kinds.ts'
import { gatewayProblem } from '../problems.ts'
import { attachedTo, isRefused } from '../routes.ts'

function acceptance({ rejection, listeners }: Assessment): Verdict {
  const invalid = listeners.filter((listener) => !isValid(listener)).map(({ name }) => name)
  if (rejection || (invalid.length === 0 && listeners.length > 0))
    return verdict('Accepted', 'The Gateway is accepted', rejection)
  const message = listeners.length > 0 ? `These listeners are not valid: ${invalid.join(', ')}` : 'It has no listener'
  return { type: 'Accepted', ok: invalid.length < listeners.length, reason: 'ListenersNotValid', message }
}

/** A write that may succeed by itself is only `Pending`. One that was refused is a Problem. */
function childFailure(gateway: Gateway, { resources }: Children, records: Records): Problem | Cause | undefined {
  const record = resources.map((resource) => records.get(idOf(resource))).find((it) => it?.failure)
  if (!record?.failure) return undefined
  const { kind, name } = addressFrom(record.name)
  const message = `The ${kind.kind} ${name} cannot be written: ${record.failure.message}`
  return isTransient(record.failure) ? { reason: 'Pending', message } : gatewayProblem('ChildRefused', gateway, message)
}

const serving = (children?: Children): string => `The pods serve the configuration ${children?.content ?? ''}`

/** Scaling makes a Deployment's status outdated for a moment, which is no reason to take back what was seen before. */
export function isServed(gateway: Gateway, children: Children, workload: ResourceRecord | undefined): boolean {
  if (workload?.outputs.content !== children.content) return false
  if (workload.readyAt !== undefined) return true
  const programmed = objectsIn(gateway.status?.conditions).find(({ type }) => type === 'Programmed')
  const wasServing = programmed?.status === 'True' || programmed?.reason === 'AddressNotAssigned'
  return wasServing && !workload.notes?.rollingOut && !!workload.outputs.available
}

/** Why the pods do not serve the present configuration. */
function notServing(
  { gateway, children, obstacle, terminating }: Assessment,
  accepted: Verdict,
  records: Records,
): Cause | undefined {
  if (obstacle) return obstacle
  if (!children || !accepted.ok) return { reason: 'Invalid', message: accepted.message }
  if (terminating) return { reason: 'Pending', message: terminating }
  const failure = childFailure(gateway, children, records)
  const workload = records.get(children.workloadId)
  if (failure || isServed(gateway, children, workload)) return failure
  const stall = workload?.outputs.stall
  const message = typeof stall === 'string' ? `The rollout has stalled (${stall})` : 'The pods are being rolled out'
  return { reason: 'Pending', message }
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

export const addressesIn = (records: Records): GatewayAddress[] =>
  records.ofType(OBJECT).flatMap(({ outputs }) => (outputs.addresses ?? []) as GatewayAddress[])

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

  const failure = children && childFailure(gateway, children, records)
  const problems = [
    ...[rejection, obstacle, overflow(gateway, routes), failure].filter(
      (cause): cause is Problem => !!cause && 'code' in cause,
    ),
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
