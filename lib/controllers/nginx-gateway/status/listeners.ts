// What a Gateway and a ListenerSet both say about their listeners.
import { besideOthers, verdict, type Cause } from '../../../routes/gateway-api/conditions.ts'
import type { Gateway } from '../../../routes/gateway-api/gateway-schema.ts'
import { GROUP, LISTENER_SET } from '../../../routes/gateway-api/kinds.ts'
import { isValid, type Listener } from '../../../routes/gateway-api/listeners.ts'
import { objectsIn } from '../../../routes/gateway-api/spec.ts'
import type { Verdict } from '../../../support/conditions.ts'

/** `Accepted`, for the object that has these listeners. One that is valid is enough. */
export function acceptance(kind: string, listeners: Listener[], rejection?: Cause): Verdict {
  const invalid = listeners.filter((listener) => !isValid(listener)).map(({ name }) => name)
  if (rejection || (invalid.length === 0 && listeners.length > 0))
    return verdict('Accepted', `The ${kind} is accepted`, rejection)
  const message = listeners.length > 0 ? `These listeners are not valid: ${invalid.join(', ')}` : 'It has no listener'
  return { type: 'Accepted', ok: invalid.length < listeners.length, reason: 'ListenersNotValid', message }
}

function listenerVerdicts(listener: Listener, waiting: Cause | undefined): Verdict[] {
  const { owner, closed, refusal = closed, conflict, unresolved } = listener
  const reason = (owner.kind === LISTENER_SET.kind && conflict?.reason) || 'Invalid'
  const invalid = { reason, message: (refusal ?? conflict ?? unresolved)?.message ?? '' }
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

/** `waiting` is why the pods do not serve the present configuration. */
export function listenerStatus(listener: Listener, attachedRoutes: number, waiting: Cause | undefined, now: number) {
  const { name, kinds, owner } = listener
  const previous = objectsIn((owner as Gateway).status?.listeners).find((it) => it.name === name)?.conditions
  return {
    name,
    supportedKinds: kinds.map((kind) => ({ group: GROUP, kind })),
    attachedRoutes,
    conditions: besideOthers(listenerVerdicts(listener, waiting), previous, owner, now),
  }
}
