import type { FastifyRequest } from 'fastify'
import { hash, timingSafeEqual } from 'node:crypto'
import type { SecretRef, Secrets } from '../contract/index.ts'

export class HttpError extends Error {
  constructor(
    readonly statusCode: number,
    message: string,
  ) {
    super(message)
  }
}

export const unauthorized = (): HttpError => new HttpError(401, 'The token is missing or wrong')

export const bearerOf = (request: Pick<FastifyRequest, 'headers'>): string | undefined =>
  /^Bearer +(\S.*)$/i.exec(request.headers.authorization ?? '')?.[1]

const fingerprint = (token: string): Buffer => hash('sha256', token, 'buffer')

/** Compares in constant time. */
export const isSameToken = (a: string, b: string): boolean => timingSafeEqual(fingerprint(a), fingerprint(b))

/** Which of the accepted tokens was presented, or -1. With no accepted token, nothing is accepted. */
export async function indexOfToken(
  presented: string | undefined,
  accepted: SecretRef[] | undefined,
  secrets: Secrets,
): Promise<number> {
  if (!presented) return -1
  const tokens = await Promise.all((accepted ?? []).map((ref) => secrets.read(ref)))
  return tokens.map((token) => isSameToken(token, presented)).indexOf(true)
}

export const isAccepted = async (...given: Parameters<typeof indexOfToken>): Promise<boolean> =>
  (await indexOfToken(...given)) >= 0
