import type { KubeEvent, KubeObject, Problem, Step } from '../../contract/index.ts'
import { conditions, normal, type Condition, type Verdict } from '../../support/conditions.ts'

/** A condition that has no type yet. */
export type ConditionValue = Omit<Verdict, 'type'>

export const good = (reason: string, message: string): ConditionValue => ({ ok: true, reason, message })
export const bad = (reason: string, message: string): ConditionValue => ({ ok: false, reason, message })

/** A condition that is false because of a Problem. The operator's conditions have other reasons than its Events. */
export const unmet = (reason: string, { message }: Problem): ConditionValue => bad(reason, message)

export function statusWith(
  object: KubeObject & { status?: { conditions?: Condition[] } },
  findings: Record<string, ConditionValue | undefined>,
  now: number,
): { observedGeneration?: number; conditions: Condition[] } {
  const verdicts = Object.entries(findings).flatMap(([type, finding]) => (finding ? [{ ...finding, type }] : []))
  return {
    observedGeneration: object.metadata.generation,
    conditions: conditions(verdicts, object.status?.conditions, object, now),
  }
}

const VERBS: Partial<Record<Step['action'], string>> = {
  create: 'Creat',
  adopt: 'Creat',
  revive: 'Creat',
  update: 'Updat',
  delete: 'Delet',
  'soft-delete': 'Delet',
  forget: 'Delet',
}

/** The operator's pair of Events, such as Creating and Created, for each step that succeeded. */
export function progressEvents(steps: Step[], noun: string): KubeEvent[] {
  return steps.flatMap(({ action, why, error }) => {
    const verb = VERBS[action]
    if (!verb || error) return []
    return [normal(`${verb}ing`, `${verb}ing the ${noun}: ${why}`), normal(`${verb}ed`, `${verb}ed the ${noun}`)]
  })
}
