import type { Key } from './change.ts'

export interface Clock {
  now(): number
}

export interface QueueItem {
  key: Key
  at: number
}

/** Wakes a worker for a key at a time. Pending work is stored in the table, so an item may be lost or repeated. */
export interface Queue {
  enqueue(items: QueueItem[]): Promise<void>
}

export interface Log {
  child(fields: object): Log
  debug(fields: object, message: string): void
  info(fields: object, message: string): void
  warn(fields: object, message: string): void
  error(fields: object, message: string): void
}

export interface Metric {
  name: string
  help: string
  type: 'counter' | 'gauge' | 'histogram'
  buckets?: number[]
}

export interface Measurement {
  metric: Metric
  value: number
  /** Every measurement of a metric has the same label names. The engine adds `cluster` to a controller's. */
  labels?: Record<string, string>
}

export interface Meter {
  record(measurement: Measurement): void
}

export type SecretRef = string | { env: string } | { file: string } | { ssm: string }

export interface Secrets {
  /** Ask on every use, so that a rotated value is picked up. */
  read(ref: SecretRef): Promise<string>
  /** Resolves a path from the configuration. */
  path(path: string): string
  /** Makes `redact` hide a value that did not come from `read`. */
  conceal(value: string): void
  redact(text: string): string
}

export interface ExternalCall {
  system: 'table' | 'cluster' | 'cloud' | 'queue'
  name: string
  write: boolean
}

/** Wraps every call that leaves the process, to count it or, in tests, to fail it. */
export type Around = <T>(call: ExternalCall, send: () => Promise<T>) => Promise<T>
