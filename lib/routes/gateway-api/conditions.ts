import type { KubeObject, Problem } from '../../contract/index.ts'
import { unique } from '../../support/collections.ts'
import { conditions, type Condition, type Verdict } from '../../support/conditions.ts'
import { objectsIn } from './spec.ts'

/** Present, and false, while something is asked for that has no effect. */
const HONOURED = 'gatehouse.dev/FieldsHonoured'

const OUR_TYPES = [
  'Accepted',
  'Programmed',
  'ResolvedRefs',
  'SupportedVersion',
  'Conflicted',
  'PartiallyInvalid',
  'InsecureFrontendValidationMode',
  HONOURED,
]

/** Why a condition is false: a Problem, or something that passes by itself, such as a rollout. */
export type Cause = Pick<Problem, 'reason' | 'message'>

/** A condition that is true has its type as its reason. */
export const verdict = (type: string, healthy: string, cause?: Cause): Verdict => ({
  type,
  ok: !cause,
  reason: cause?.reason ?? type,
  message: cause?.message ?? healthy,
})

/** One cause for several problems. The first gives the reason. */
export function causeOf(problems: Problem[], separator = '; '): Cause | undefined {
  const message = unique(problems.map((problem) => problem.message)).join(separator)
  return problems[0] && { reason: problems[0].reason, message }
}

export const unhonoured = (problems: Problem[]): Verdict[] =>
  problems.length > 0 ? [verdict(HONOURED, '', causeOf(problems, '. '))] : []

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
