import type { FastifyRequest } from 'fastify'
import { Refusal } from '../simulator.ts'

export type Query = Record<string, string | undefined>

export type Request<Body = unknown> = FastifyRequest<{ Params: Query; Querystring: Query; Body: Body }>

export const success = (result: unknown, extra = {}): object => ({
  success: true,
  errors: [],
  messages: [],
  result,
  ...extra,
})

export const refusal = (status: number, code: number, message: string, headers?: Record<string, string>): Refusal =>
  new Refusal(status, { success: false, errors: [{ code, message }], messages: [], result: null }, headers)

export function paged(items: unknown[], query: Query, sizes: { least: number; usual: number; most: number }): object {
  const page = Number(query.page ?? 1)
  const size = Number(query.per_page ?? sizes.usual)
  if (!(page >= 1 && size >= sizes.least && size <= sizes.most))
    throw refusal(400, 1004, 'page or per_page is out of range')
  const result = items.slice((page - 1) * size, page * size)
  const info = {
    page,
    per_page: size,
    count: result.length,
    total_count: items.length,
    total_pages: Math.ceil(items.length / size),
  }
  return success(result, { result_info: info })
}
