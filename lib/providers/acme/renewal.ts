// When to renew a certificate: when its authority suggests (ARI, RFC 9773), or else with a third of its lifetime left.
import { asFailure, Failure, type Context } from '../../contract/index.ts'
import { sha256 } from '../../support/hash.ts'
import { DAY, HOUR, MINUTE } from '../../support/time.ts'
import type { Leaf } from '../../support/x509.ts'
import type { AcmeApi } from './api.ts'
import type { RenewalWindow } from './replies.ts'

export type Renewal = {
  /** Of the certificate that this is about. */
  serial: string
  seenAt: number
  renewAt: number
  /** When to ask the authority again. */
  askAt?: number
}

const ASK_EVERY = 6 * HOUR

const fromHex = (hex: string): string => Buffer.from(hex, 'hex').toString('base64url')

/** The serial is as DER has it, where a leading zero keeps a number positive. */
export function renewalId({ serial, authorityKeyId }: Leaf): string | undefined {
  const whole = serial.length % 2 === 0 ? serial : `0${serial}`
  return authorityKeyId && `${fromHex(authorityKeyId)}.${fromHex(/^[89a-f]/.test(whole) ? `00${whole}` : whole)}`
}

/** The serial number picks the instant, so that certificates are spread out and every worker picks the same. */
function instantIn({ start, end }: RenewalWindow, { serial }: Leaf): number {
  return start + ((end - start) * parseInt(sha256(serial).slice(0, 8), 16)) / 2 ** 32
}

export function renewalTime(leaf: Leaf, seenAt: number, window?: RenewalWindow): number {
  const lifetime = leaf.notAfter - leaf.notBefore
  const wanted = window ? instantIn(window, leaf) : leaf.notAfter - lifetime / 3
  // A late window must leave time for failures. An early one, or a wrong clock, must not cause a loop of renewals.
  const [latest, soonest] = [leaf.notAfter - lifetime / 6, seenAt + Math.min(HOUR, lifetime / 10)]
  return Math.round(Math.max(soonest, Math.min(latest, wanted)))
}

/** Asks the authority only when it is time to. Once the renewal is due it stays so, or an order would be abandoned. */
export async function renewalOf(api: AcmeApi, context: Context, leaf: Leaf, known: Partial<Renewal>): Promise<Renewal> {
  const now = context.now()
  const { serial } = leaf
  const earlier = known.serial === serial ? known : {}
  const { seenAt = now, renewAt = renewalTime(leaf, seenAt), askAt = now } = earlier
  const id = renewalId(leaf)
  if (!id || renewAt <= now || leaf.notAfter <= now) return { serial, seenAt, renewAt }
  if (askAt > now) return { serial, seenAt, renewAt, askAt }

  const info = await api.renewalInfo(context, id).catch(asFailure)
  if (info instanceof Failure) {
    const isLasting = info.status !== undefined && info.status < 500
    return { serial, seenAt, renewAt, askAt: now + (info.retryIn ?? (isLasting ? ASK_EVERY : HOUR)) }
  }
  const delay = Math.min(DAY, Math.max(MINUTE, info?.retryIn ?? ASK_EVERY))
  return { serial, seenAt, renewAt: renewalTime(leaf, seenAt, info?.body.suggestedWindow), askAt: now + delay }
}
