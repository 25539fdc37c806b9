import type { Replies } from './replies.ts'

const TOKEN = 'gatehouse.token'
/** A large plan takes minutes. For one that takes longer than this, there is the command line. */
const TIMEOUT = 300_000

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message)
  }
}

export const reasonOf = (error: unknown): string => (error instanceof Error ? error.message : String(error))

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (value: string) => sessionStorage.setItem(TOKEN, value),
  forget: () => sessionStorage.removeItem(TOKEN),
}

export type Query = Record<string, string | number | undefined>

export function queryString(query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '')
  return given.length === 0
    ? ''
    : `?${String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])))}`
}

/** With no token it sends none: a proxy in between may sign the call. */
async function call<Reply>(path: string, init: RequestInit): Promise<Reply> {
  const headers = new Headers(init.body ? { 'content-type': 'application/json' } : {})
  const bearer = token.get()
  if (bearer && /[^ -~]/.test(bearer)) throw new ApiError(401, 'No header can carry this token')
  if (bearer) headers.set('authorization', `Bearer ${bearer}`)
  const signal = AbortSignal.timeout(TIMEOUT)
  const response = await fetch(`api/${path}`, { ...init, headers, signal, cache: 'no-store' }).catch(() => {
    throw new ApiError(0, 'Gatehouse does not answer')
  })
  if (response.ok) return (await response.json()) as Reply
  const { error } = (await response.json().catch(() => ({}))) as { error?: string }
  throw new ApiError(response.status, error ?? `Gatehouse answered ${response.status}`)
}

export const get = <Path extends keyof Replies>(path: Path, query: Query = {}): Promise<Replies[Path]> =>
  call(path + queryString(query), {})

export const post = <Reply>(path: string, body: Query): Promise<Reply> =>
  call(path, { method: 'POST', body: JSON.stringify(body) })
