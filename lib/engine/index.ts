// The engine's front door. Code outside the engine imports this file and no other.

// Turning changes into work, and doing it.
export { Receiver } from './queue/dispatch.ts'
export { jobFor } from './queue/jobs.ts'
export { changeHoldings, markDirty, markMoved, requeue } from './queue/mark.ts'
export { resync } from './queue/resync.ts'
export { work } from './queue/worker.ts'

// Looking without changing anything.
export { listKeys, plan, type KeyPlan, type StoredKey } from './reconcile/plan.ts'
export { legacyLease, runModeOf } from './reconcile/run-mode.ts'
export { countedContext, readOnlyContext } from './reconcile/scope.ts'
export { emittedEvents, isResource, type EmittedEvent } from '../state/emitted.ts'

// What an operator can have done to a key outside a pass.
export { finalizedObjects, releaseFinalizers } from './tasks/finalizers.ts'
export type { TaskResult } from './tasks/lease.ts'
export { driverOf, restoreRecords } from './tasks/restore.ts'
export { patchObject, seed } from './tasks/seed.ts'
export { forgetKey, planTeardown, purge, teardown } from './tasks/teardown.ts'

export { leaseLength, printable, targetFor, type Dispatcher, type Runtime, type Target } from './runtime.ts'
