import { MINUTE } from '../../../support/time.ts'
import type { Answers, Replies } from './replies.ts'

const TOKEN = 'gatehouse.token'
/** A large plan takes minutes. For one that takes longer than this, there is the command line. */
const TIMEOUT = 5 * MINUTE

class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message)
  }
}

export const reasonOf = (error: unknown): string => (error instanceof Error ? error.message : String(error))

export const hasStatus = (error: unknown, status: number): boolean =>
  error instanceof ApiError && error.status === status

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (value: string) => sessionStorage.setItem(TOKEN, value),
  forget: () => sessionStorage.removeItem(TOKEN),
}

export type Query = Record<string, string | number | boolean | undefined>

export function queryString(query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '')
  return given.length === 0
    ? ''
    : `?${String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])))}`
}

/** With no token it sends none: a proxy in between may sign the call. */
async function call<Reply>(path: string, init: RequestInit, timeout = TIMEOUT): Promise<Reply> {
  const headers = new Headers(init.body ? { 'content-type': 'application/json' } : {})
  const bearer = token.get()
  if (bearer && /[^ -~]/.test(bearer)) throw new ApiError(401, 'No header can carry this token')
  if (bearer) headers.set('authorization', `Bearer ${bearer}`)
  const signal = AbortSignal.any([AbortSignal.timeout(timeout), ...(init.signal ? [init.signal] : [])])
  const response = await fetch(`api/${path}`, { ...init, headers, signal, cache: 'no-store' }).catch(() => {
    throw new ApiError(0, 'Gatehouse does not answer')
  })
  if (response.ok) return (await response.json()) as Reply
  const { error } = (await response.json().catch(() => ({}))) as { error?: string }
  throw new ApiError(response.status, error ?? `Gatehouse answered ${response.status}`)
}

export const get = <Path extends keyof Replies>(path: Path, query: Query, signal?: AbortSignal, timeout?: number) =>
  call<Replies[Path]>(path + queryString(query), { signal }, timeout)

export const post = <Path extends keyof Answers>(path: Path, body: Query) =>
  call<Answers[Path]>(path, { method: 'POST', body: JSON.stringify(body) })
