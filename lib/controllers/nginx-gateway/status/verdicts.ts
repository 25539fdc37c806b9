import type { KubeObject } from '../../../contract/index.ts'
import { conditions, type Condition, type Verdict } from '../../../support/conditions.ts'
import { objectsIn, type Problem } from '../api/schema.ts'

/** Present, and false, while something is asked for that has no effect. */
export const HONOURED = 'gatehouse.dev/FieldsHonoured'

const OUR_TYPES = [
  'Accepted',
  'Programmed',
  'ResolvedRefs',
  'SupportedVersion',
  'Conflicted',
  'PartiallyInvalid',
  HONOURED,
]

/** A healthy condition has its type as its reason. */
export const verdict = (type: string, healthy: string, problem?: Problem): Verdict => ({
  type,
  ok: !problem,
  reason: type,
  message: healthy,
  ...problem,
})

export const notSupported = (fields: string[]): string => `Not supported, and ignored: ${fields.join(', ')}`

export function unhonoured(ignored: string[], refusals: string[] = []): Verdict[] {
  const messages = [
    ...refusals.map((refusal) => `Refused: ${refusal}`),
    ...(ignored.length > 0 ? [notSupported(ignored)] : []),
  ]
  const reason = refusals.length > 0 ? 'Refused' : 'UnsupportedField'
  return messages.length > 0 ? [{ type: HONOURED, ok: false, reason, message: messages.join('. ') }] : []
}

/** Our conditions, and those of other types that someone else has set. */
export const besideOthers = (
  verdicts: Verdict[],
  previous: Condition[] | undefined,
  object: KubeObject,
  now: number,
): Condition[] => [
  ...conditions(verdicts, objectsIn(previous), object, now),
  ...objectsIn(previous).filter(({ type }) => !OUR_TYPES.includes(type)),
]
