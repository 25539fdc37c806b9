import type { KubeEvent, KubeObject, ResourceRecord, Step } from '../../contract/index.ts'
import { faultOf } from '../../providers/failures.ts'
import { conditions, normal, warning, type Condition, type Verdict } from '../../support/conditions.ts'

/** A condition that has no type yet. */
export type Finding = Omit<Verdict, 'type'>

export const good = (reason: string, message: string): Finding => ({ ok: true, reason, message })
export const bad = (reason: string, message: string): Finding => ({ ok: false, reason, message })

/** Something in the user's objects that has to be put right. `reason` is that of its Event. */
export class Misconfigured extends Error {
  constructor(
    message: string,
    readonly reason = 'ConfigError',
  ) {
    super(message)
  }
}

/** Makes a user's mistake an answer. Any other error, such as a read that failed, still ends the pass. */
export function caught(error: unknown): Misconfigured {
  if (error instanceof Misconfigured) return error
  throw error
}

export function statusWith(
  object: KubeObject & { status?: { conditions?: Condition[] } },
  findings: Record<string, Finding | undefined>,
  now: number,
): { observedGeneration?: number; conditions: Condition[] } {
  const verdicts = Object.entries(findings).flatMap(([type, finding]) => (finding ? [{ ...finding, type }] : []))
  return {
    observedGeneration: object.metadata.generation,
    conditions: conditions(verdicts, object.status?.conditions, object, now),
  }
}

export function failureNotices(records: ResourceRecord[]): KubeEvent[] {
  return records.flatMap((record) => {
    const fault = faultOf(record)
    const reason = record.state === 'purging' ? 'DeleteError' : record.outputs.id ? 'UpdateError' : 'CreateError'
    return fault ? [warning(reason, fault.message)] : []
  })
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
