import type { compute_v1 } from '@googleapis/compute/build/v1.js'
import type { Clock } from '../../../../lib/contract/index.ts'
import { DAY } from '../../../../lib/support/time.ts'
import type { Problem } from './problems.ts'

export interface SimulatedCertificate {
  name: string
  description?: string
  domains: string[]
  status: string
  /** By default every domain is as far as the certificate. */
  domainStatus?: Record<string, string>
  createdAt: number
  attachedAt?: number
}

export interface Insert {
  name?: string
  description?: string
  type?: string
  managed?: { domains?: string[] }
}

const NAME = /^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/
const DOMAIN = /^([a-z0-9]([-a-z0-9]*[a-z0-9])?\.)+[a-z][-a-z0-9]*[a-z0-9]$/

const invalid = (field: string, why: string): Problem => ({
  reason: 'invalid',
  message: `Invalid value for field 'resource.${field}': ${why}`,
})

/** The SSL certificates of one project, and the rules for them. */
export class Project {
  readonly id = 'sandbox-project'
  readonly certificates = new Map<string, SimulatedCertificate>()
  /** Domains that Google will not take. */
  readonly forbiddenDomains = new Set<string>()
  quota = Infinity
  /** From being attached to being active. */
  provisioningTime = Infinity
  #attached = new Set<string>()

  constructor(private readonly clock: Clock) {}

  pathOf(name: string): string {
    return `projects/${this.id}/global/sslCertificates/${name}`
  }

  add(name: string, domains: string[], more: Partial<SimulatedCertificate> = {}): SimulatedCertificate {
    const certificate = { name, domains, status: 'PROVISIONING', createdAt: this.clock.now(), ...more }
    this.certificates.set(name, certificate)
    return certificate
  }

  /** Sets which certificates are on a proxy, as the Ingress controller would. */
  serve(names: Iterable<string>): void {
    this.#attached = new Set(names)
    for (const certificate of this.certificates.values())
      certificate.attachedAt = this.#attached.has(certificate.name)
        ? (certificate.attachedAt ?? this.clock.now())
        : undefined
  }

  provision(): void {
    for (const certificate of this.certificates.values()) {
      const due = (certificate.attachedAt ?? Infinity) + this.provisioningTime
      if (certificate.status === 'PROVISIONING' && due <= this.clock.now()) certificate.status = 'ACTIVE'
    }
  }

  missing(name: string): Problem | undefined {
    if (this.certificates.has(name)) return undefined
    return { reason: 'notFound', message: `The resource '${this.pathOf(name)}' was not found` }
  }

  insertProblem({ name = '', type, managed: { domains = [] } = {} }: Insert): Problem | undefined {
    if (!NAME.test(name)) return invalid('name', `'${name}'`)
    if (type !== 'MANAGED') return invalid('type', 'a self-managed certificate needs a key')
    if (domains.length === 0 || domains.length > 100) return invalid('managed.domains', 'expected 1 to 100 domains')
    const bad = domains.find(
      (domain, i) => !DOMAIN.test(domain) || domains.indexOf(domain) !== i || this.forbiddenDomains.has(domain),
    )
    if (bad !== undefined) return invalid('managed.domains', `'${bad}' is not allowed`)
    if (this.certificates.has(name))
      return { reason: 'alreadyExists', message: `The resource '${this.pathOf(name)}' already exists` }
    if (this.certificates.size < this.quota) return undefined
    return { reason: 'quotaExceeded', message: `Quota 'SSL_CERTIFICATES' exceeded.  Limit: ${this.quota}.0 globally.` }
  }

  deleteProblem(name: string): Problem | undefined {
    if (!this.#attached.has(name) || !this.certificates.has(name)) return this.missing(name)
    const proxy = `projects/${this.id}/global/targetHttpsProxies/ingress`
    const message = `The ssl_certificate resource '${this.pathOf(name)}' is already being used by '${proxy}'`
    return { reason: 'resourceInUseByAnotherResource', message }
  }

  render({
    name,
    description,
    domains,
    status,
    domainStatus,
    createdAt,
  }: SimulatedCertificate): compute_v1.Schema$SslCertificate {
    const issued = status === 'ACTIVE' || status === 'RENEWAL_FAILED'
    const each = issued ? 'ACTIVE' : status === 'PROVISIONING' ? status : 'FAILED_NOT_VISIBLE'
    const expireTime = new Date(createdAt + 90 * DAY).toISOString().replace('Z', '-07:00')
    return {
      kind: 'compute#sslCertificate',
      id: String(createdAt),
      name,
      description,
      creationTimestamp: new Date(createdAt).toISOString(),
      selfLink: `https://www.googleapis.com/compute/v1/${this.pathOf(name)}`,
      type: 'MANAGED',
      managed: {
        domains,
        status,
        domainStatus: domainStatus ?? Object.fromEntries(domains.map((domain) => [domain, each])),
      },
      ...(issued && { subjectAlternativeNames: domains, expireTime }),
    }
  }
}
