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

/** With no accepted token, nothing is accepted. */
export async function isAccepted(
  presented: string | undefined,
  accepted: SecretRef[] | undefined,
  secrets: Secrets,
): Promise<boolean> {
  if (!presented) return false
  const tokens = await Promise.all((accepted ?? []).map((ref) => secrets.read(ref)))
  return tokens.filter((token) => isSameToken(token, presented)).length > 0
}
