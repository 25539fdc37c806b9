import { pino, type DestinationStream } from 'pino'
import type { Log, Secrets } from '../contract/index.ts'

/** JSON lines, on standard output by default. Every line is redacted on its way out. */
export function createLog(level: string, secrets: Secrets, destination?: DestinationStream): Log {
  return pino(
    {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      hooks: { streamWrite: (line) => secrets.redact(line) },
    },
    destination,
  )
}
