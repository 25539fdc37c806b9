import type { FailureKind, Outputs } from './resource.ts'

export interface FailureOptions {
  /** The provider's code for it, or ours. */
  reason?: string
  /** Milliseconds until it is worth trying again, where that is known. */
  retryIn?: number
  /** The provider said that the write did not happen. The next attempt gets a new idempotency token. */
  rejected?: boolean
  /** Replaces the record's outputs, to forget a failed operation, say. */
  outputs?: Outputs
  status?: number
  cause?: unknown
}

export class Failure extends Error {
  readonly kind: FailureKind
  readonly reason: string
  readonly retryIn?: number
  readonly rejected: boolean
  readonly outputs?: Outputs
  readonly status?: number

  constructor(kind: FailureKind, message: string, options: FailureOptions = {}) {
    super(message, { cause: options.cause })
    this.name = 'Failure'
    this.kind = kind
    this.reason = options.reason ?? kind
    this.retryIn = options.retryIn
    this.rejected = options.rejected ?? (kind === 'invalid' || kind === 'quota' || kind === 'conflict')
    this.outputs = options.outputs
    this.status = options.status
  }
}

export const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message || error.name : String(error)

/** An error that nobody classified is taken to be passing, with an unknown effect. */
export const asFailure = (error: unknown): Failure =>
  error instanceof Failure ? error : new Failure('retry', messageOf(error), { cause: error })

export const isTransient = ({ kind }: { kind: FailureKind }): boolean => kind === 'retry' || kind === 'throttled'

const REQUEUE = 'Requeue'

/**
 * Not a fault: the pass ran out of time, or lost a race, and should run again after the delay. If that keeps happening,
 * the delay grows, and in the end it is reported.
 */
export const requeueAfter = (delay: number, why: string): Failure =>
  new Failure('retry', why, { reason: REQUEUE, retryIn: delay })

export const isRequeue = (failure: Failure): boolean => failure.reason === REQUEUE

/** The credential is not accepted, or lacks a right. */
export const isRefusal = ({ status }: Failure): boolean => status === 401 || status === 403
