import { z } from 'zod'
import type { Clock } from '../../../../lib/contract/index.ts'
import { DAY, MINUTE, timestamp } from '../../../../lib/support/time.ts'
import { newId, NgrokError, parsed } from './errors.ts'

const NGROK_OWNED = /\.ngrok(\.io|(-free)?\.(app|dev|pizza))$/

const changes = z.strictObject({
  description: z.string().max(255).optional(),
  metadata: z.string().max(4096).optional(),
  resolves_to: z.array(z.strictObject({ value: z.string() })).optional(),
})

export interface Reservation extends z.output<typeof changes> {
  id: string
  domain: string
  created_at: string
  cname_target: string | null
  acme_challenge_cname_target: string | null
  certificate: { id: string } | null
  certificate_management_policy: object | null
  certificate_management_status: object | null
}

/** An account's reserved domains, newest first. */
export class Domains {
  items: Reservation[] = []
  /** Names that other accounts have reserved. */
  readonly foreign = new Set<string>()
  /** Names whose reservation takes no change, as a free account's does not. */
  readonly fixed = new Set<string>()
  quota = Infinity

  constructor(
    private readonly clock: Clock,
    private readonly isInUse: (domain: string) => boolean,
  ) {}

  named(domain: string): Reservation | undefined {
    return this.items.find((item) => item.domain === domain)
  }

  covers(host: string): boolean {
    return this.items.some(
      ({ domain }) => domain === host || (domain.startsWith('*.') && host.endsWith(domain.slice(1))),
    )
  }

  create(body: unknown): Reservation {
    const { domain: written, ...fields } = parsed(changes.extend({ domain: z.string() }), body)
    const domain = written.toLowerCase()
    if (!/^(\*\.)?([a-z0-9-]+\.)+[a-z0-9-]+$/.test(domain))
      throw new NgrokError(448, `${domain} is not fully qualified`)
    if (this.named(domain)) throw new NgrokError(413, `This account has already reserved ${domain}`)
    if (this.foreign.has(domain)) throw new NgrokError(414, `Another account has reserved ${domain}`)
    if (this.items.length >= this.quota) throw new NgrokError(415, `This account may reserve ${this.quota} domains`)

    const custom = !NGROK_OWNED.test(domain)
    const id = newId('rd')
    const now = this.clock.now()
    const job = {
      error_code: 'DNS_ERROR',
      msg: 'No CNAME record was found',
      started_at: timestamp(now),
      retries_at: timestamp(now + MINUTE),
    }
    const reservation = {
      ...{ id, domain, description: '', metadata: '', created_at: timestamp(now), certificate: null, ...fields },
      cname_target: custom ? `${id.slice(-12)}.ngrok-cname.com` : null,
      acme_challenge_cname_target: custom && domain.startsWith('*.') ? `${id.slice(-12)}.acme.ngrok-cname.com` : null,
      certificate_management_policy: custom ? { authority: 'letsencrypt', private_key_type: 'ecdsa' } : null,
      certificate_management_status: custom ? { renews_at: null, provisioning_job: job } : null,
    }
    this.items.unshift(reservation)
    return reservation
  }

  update(reservation: Reservation, body: unknown): Reservation {
    if (this.fixed.has(reservation.domain)) throw new NgrokError(454, `${reservation.domain} cannot be changed`)
    return Object.assign(reservation, parsed(changes, body))
  }

  delete(reservation: Reservation): void {
    if (this.isInUse(reservation.domain)) throw new NgrokError(446, `A cloud endpoint uses ${reservation.domain}`)
    this.items = this.items.filter((item) => item !== reservation)
  }

  /** What happens once the owner of a custom domain has set its CNAME. */
  issueCertificate(domain: string): void {
    const status = { renews_at: timestamp(this.clock.now() + 60 * DAY), provisioning_job: null }
    Object.assign(this.named(domain) ?? {}, {
      certificate: { id: newId('cert') },
      certificate_management_status: status,
    })
  }
}
