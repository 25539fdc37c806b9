import type { Key } from './change.ts'

/** Work for a cluster that is no pass, such as a notification. The queue wakes it, and one worker at a time runs it. */
export interface Job {
  name: string
  /** How long after it is woken it runs, so that what happens together is seen together. */
  delay: number
  /** A pass that changes hosts or a hold wakes it too, and not only a resync. */
  followsHosts?: boolean
  /** It runs every `delay` for as long as it returns true, and after a failure too. A resync only starts it. */
  periodic?: boolean
  /** Whether a resync should wake it. Without this, each one does. */
  isNeeded?(cluster: string): Promise<boolean>
  /**
   * Returns true to run again after `delay`. It is then given the time at which it first did so. If it rejects, it is
   * tried again at growing delays.
   */
  run(cluster: string, waitingSince?: number): Promise<boolean>
}

/** In a queue item, this stands where a controller's name would. */
const JOBS = '@job'

export const jobKey = (cluster: string, { name }: Pick<Job, 'name'>): Key => ({ cluster, controller: JOBS, name })
export const isJobKey = ({ controller }: Key): boolean => controller === JOBS
