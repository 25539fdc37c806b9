import { compareText } from '../../support/collections.ts'
import { canonicalHost } from '../../support/names.ts'
import type { Listed, OwnerTag } from '../certificate.ts'
import type { SslCertificate } from './replies.ts'

const MARK = /^Managed by Gatehouse for ([^/\s]+)\/(\S+) in cluster (\S+)$/

/** A certificate has no labels, so the owner tag is its description. */
export const descriptionFor = ({ clusterId, namespace, name }: OwnerTag): string =>
  `Managed by Gatehouse for ${namespace}/${name} in cluster ${clusterId}`

function ownerTagIn(description = ''): OwnerTag | undefined {
  const [, namespace, name, clusterId] = MARK.exec(description) ?? []
  return namespace && name && clusterId ? { clusterId, namespace, name } : undefined
}

/** `FAILED_NOT_VISIBLE` is `FailedNotVisible`, and a status that Google adds later gets through the same way. */
function spelt(status: string | undefined): string | undefined {
  if (!status || status.endsWith('_UNSPECIFIED')) return undefined
  return status.toLowerCase().replace(/(?:^|_)(.)/g, (_, letter: string) => letter.toUpperCase())
}

export function listed({ name, description, expireTime, managed }: SslCertificate): Listed {
  const domainStatus = Object.entries(managed?.domainStatus ?? {})
    .map(([domain, status]) => ({ domain: canonicalHost(domain), status: spelt(status) ?? 'Unknown' }))
    .sort((a, b) => compareText(a.domain, b.domain))
  return {
    name,
    domains: managed?.domains.map(canonicalHost) ?? [],
    ownerTag: ownerTagIn(description),
    outputs: { reference: name, status: spelt(managed?.status), domainStatus, expireTime: expireTime || undefined },
  }
}
