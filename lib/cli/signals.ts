const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const

/** Resolves at the first request to stop. npm passes a Ctrl-C on, so a repeat within a second is the same request. */
export function stopRequested(): Promise<void> {
  let firstAt: number | undefined
  return new Promise((resolve) => {
    for (const signal of SIGNALS) {
      process.on(signal, () => {
        firstAt ??= Date.now()
        if (Date.now() - firstAt > 1000) process.exit(130)
        resolve()
      })
    }
  })
}
