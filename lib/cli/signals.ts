import { LONGEST_TIMER, MINUTE, SECOND } from '../support/time.ts'
import { die } from './exit.ts'

/** Gives a shutdown this long to finish. */
export function limitShutdown(patience: number): void {
  const giveUp = () => die(`It did not stop within ${Math.round(patience / SECOND)}s, and leaves the rest undone`)
  setTimeout(giveUp, Math.min(patience, LONGEST_TIMER)).unref()
}

/** Resolves at the first request to stop. npm passes a Ctrl-C on, so a repeat within a second is the same request. */
export function stopRequested(
  patience = (): number => MINUTE,
  signals: NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGHUP'],
): Promise<void> {
  let firstAt: number | undefined
  return new Promise((resolve) => {
    for (const signal of signals) {
      process.on(signal, () => {
        firstAt ??= Date.now()
        if (Date.now() - firstAt > SECOND) process.exit(130)
        limitShutdown(patience())
        resolve()
      })
    }
  })
}
