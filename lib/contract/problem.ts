import { refTo, type KubeObject, type ObjectRef } from './kube.ts'

/**
 * - `error`: something that the user wrote does not take effect.
 * - `warning`: it takes effect, but not in full, or perhaps not as it was meant.
 * - `info`: nothing is wrong, but the user should know.
 */
export type Severity = 'error' | 'warning' | 'info'

/** Something to tell the owner of an object. Events, conditions and the findings of `import` are made from these. */
export interface Problem {
  /** Names the kind of problem, and never changes. Decide by this, never by the message. */
  code: string
  severity: Severity
  /** The reason of its Event or condition. It is often the legacy controller's, which many codes share. */
  reason: string
  /** Absent only when `import` finds something that belongs to no object. */
  object?: ObjectRef
  /** A path in the object, such as `spec.rules[0].host`. */
  field?: string
  hosts: string[]
  message: string
  fix?: string
  /** It repeats a failure that may pass by itself. However many objects share it, only a few get an Event. */
  transient?: boolean
  /** An object that does not exist could mend it. Among a few files, that object may well exist elsewhere. */
  missing?: boolean
}

/** On an object: the codes, with commas between them, that `check` and the admission webhook keep quiet about. */
export const SUPPRESS_ANNOTATION = 'gatehouse.dev/suppress'

export const suppressedOn = ({ metadata }: KubeObject): string[] =>
  metadata.annotations?.[SUPPRESS_ANNOTATION]?.match(/\w+/g) ?? []

/** One entry in a catalogue of problems. Without a `reason`, the code is the reason too. */
export interface ProblemType {
  severity: Severity
  reason?: string
  fix?: string
  missing?: boolean
}

export type Catalogue = Record<string, ProblemType>

export type ProblemDetails = Partial<Pick<Problem, 'field' | 'hosts' | 'reason' | 'transient' | 'missing'>>

/**
 * Returns the function that makes the problems of a catalogue. A problem concerns all the hosts that `hostsOf` finds
 * in its object, unless it names its own.
 */
export function problemMaker<Code extends string>(
  catalogue: Record<Code, ProblemType>,
  hostsOf: (object: KubeObject) => string[] = () => [],
) {
  return (code: Code, object: KubeObject | undefined, message: string, details: ProblemDetails = {}): Problem => {
    const { severity, reason = code, fix, missing = details.missing } = catalogue[code]
    return {
      code,
      severity,
      reason: details.reason ?? reason,
      object: object && refTo(object),
      field: details.field,
      hosts: details.hosts ?? (object ? hostsOf(object) : []),
      message,
      fix,
      ...(details.transient && { transient: true }),
      ...(missing && { missing }),
    }
  }
}
