import { setTimeout as sleep } from 'node:timers/promises'
import { inCharge } from '../operations/clusters.ts'
import type { ClusterStatus, ControllerStatus } from '../operations/inspect/status.ts'
import { counted } from '../support/text.ts'
import { SECOND } from '../support/time.ts'
import type { Answer, Client } from './client.ts'
import { EXIT, type ExitCode } from './command.ts'
import { remark, withProgress } from './output.ts'

export interface Awaited {
  cluster?: string
  timeout: number
  /** Also wait for a resync that began at or after this time. */
  resyncAt?: number
}

const running = ({ controllers, stopped }: ClusterStatus): ControllerStatus[] => (stopped ? [] : inCharge(controllers))

function outstanding(clusters: ClusterStatus[], resyncAt: number | undefined): string | undefined {
  const controllers = clusters.flatMap(running)
  const comparing = controllers.filter(({ at = 0 }) => at < (resyncAt ?? 0)).length
  const pending = controllers.reduce((sum, own) => sum + own.pending, 0)
  if (comparing > 0) return `the resync of ${counted(comparing, 'controller')}`
  return pending > 0 ? counted(pending, 'pending key') : undefined
}

/** Waits until no pass is due or running. What waits for a later time, as a certificate's issuing does, is not due. */
export function settle(client: Client, { cluster, timeout, resyncAt }: Awaited): Promise<Answer<'status'>> {
  const deadline = Date.now() + timeout
  return withProgress('Waiting', async (update) => {
    await client.helpOut(cluster)
    // Status reads heartbeats and keys side by side, so one reading may show a resync's end and miss the work that it found.
    let wasQuiet = false
    for (let pause = 50; ; pause = Math.min(2 * SECOND, pause * 1.5)) {
      const status = await client.get('status', { cluster })
      const awaited = outstanding(status.clusters, resyncAt)
      if (!awaited && wasQuiet) return status
      wasQuiet = !awaited
      if (!awaited) continue
      if (Date.now() >= deadline) throw new Error(`Gave up waiting for ${awaited}. What was asked for stays noted`)
      update(`Waiting for ${awaited}`)
      await sleep(Math.min(pause, deadline - Date.now()))
    }
  })
}

/** A stopped cluster counts as a failure only for someone who asked for that very cluster. */
export function outcomeOf({ clusters }: Answer<'status'>, named: string | undefined): ExitCode {
  const controllers = clusters.flatMap(running)
  if (controllers.some(({ error, failingKeys }) => error ?? failingKeys > 0)) return EXIT.failed
  if (clusters.some(({ name, stopped }) => stopped && (name === named || clusters.length === 1))) return EXIT.failed
  return controllers.some(({ held }) => held > 0) ? EXIT.changes : EXIT.ok
}

export function remarkIfAlone({ alone }: Client): void {
  if (alone) remark('No Gatehouse is running on this state. The work is noted for "serve" or "resync --wait".')
}
