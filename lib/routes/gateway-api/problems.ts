import { problemMaker, type KubeObject, type Problem, type ProblemType } from '../../contract/index.ts'
import type { Misfit } from '../../support/fields.ts'
import { hostsIn } from '../problems.ts'

export const SPEC_PROBLEMS = {
  UnknownField: { severity: 'error', reason: 'UnsupportedValue', fix: 'Correct the spelling, or remove the field' },
} satisfies Record<string, ProblemType>

const specProblem = problemMaker(SPEC_PROBLEMS, hostsIn)

export const messageAbout = (unknown: Misfit[]): string => unknown.map(({ message }) => message).join('; ')

/** One Problem for all of these fields, if there are any. */
export const unknownFields = (object: KubeObject, unknown: Misfit[], hosts?: string[]): Problem | undefined =>
  unknown[0] && specProblem('UnknownField', object, messageAbout(unknown), { field: unknown[0].field, hosts })
