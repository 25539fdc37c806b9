import type { Config } from '../config/schema.ts'
import type { Runtime } from '../engine/index.ts'

/** What an operator's request is carried out with, whether it came over HTTP or from the command line. */
export interface OperationContext {
  config: Config
  runtime: Runtime
  /** Who asks, as the history names them. */
  user?: string
  /** Starts a resync of one cluster, or of all, and need not wait for it. */
  requestResync(cluster?: string): Promise<void>
}

/** A request that is `invalid`, names something `unknown`, or is in `conflict` with how things stand. */
export class Refusal extends Error {
  constructor(
    readonly kind: 'invalid' | 'unknown' | 'conflict',
    message: string,
  ) {
    super(message)
  }
}
