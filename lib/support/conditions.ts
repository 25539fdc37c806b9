import { placeOf, type KubeEvent, type KubeObject } from '../contract/index.ts'
import { compareText } from './collections.ts'
import { oneLine } from './text.ts'
import { timestamp } from './time.ts'

export interface Condition {
  type: string
  status: 'True' | 'False' | 'Unknown'
  reason: string
  message: string
  observedGeneration?: number
  lastTransitionTime: string
}

/** A condition before it is compared with the one in status. */
export interface Verdict {
  type: string
  ok: boolean
  reason: string
  message: string
}

/** Keeps each transition time while the status holds, so that an unchanged verdict causes no write. */
export function conditions(
  verdicts: Verdict[],
  previous: Condition[] | undefined,
  object: KubeObject,
  now: number,
): Condition[] {
  return verdicts.map(({ type, ok, reason, message }) => {
    const status = ok ? 'True' : 'False'
    const held = previous?.find((condition) => condition.type === type && condition.status === status)
    return {
      type,
      status,
      reason,
      message: oneLine(message),
      observedGeneration: object.metadata.generation,
      lastTransitionTime: held?.lastTransitionTime ?? timestamp(now),
    }
  })
}

export const warning = (reason: string, message: string): KubeEvent => ({ type: 'Warning', reason, message })
export const normal = (reason: string, message: string): KubeEvent => ({ type: 'Normal', reason, message })

/** The order in which Kubernetes settles a contest: by age, then by namespace and name. */
export const oldestFirst = ({ metadata: a }: KubeObject, { metadata: b }: KubeObject): number =>
  compareText(a.creationTimestamp, b.creationTimestamp) || compareText(placeOf(a), placeOf(b))
