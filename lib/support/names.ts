import { domainToASCII } from 'node:url'

/** The sources of patterns for one label of a lower-case DNS name, and for a whole name. Neither limits the length. */
export const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?'
export const LABELS = `${LABEL}(\\.${LABEL})*`

export const OBJECT_NAME = new RegExp(`^(?=.{1,253}$)${LABELS}$`)

/** A DNS name as it is compared: in lower case and Punycode, with no final dot. */
export function canonicalHost(name: string): string {
  const plain = name.toLowerCase().replace(/\.$/, '')
  // Only for other scripts: the URL parser would also read "1.2" as an address.
  return /\P{ASCII}/u.test(plain) ? domainToASCII(plain).replace(/\.$/, '') || plain : plain
}

export const isInDomain = (host: string, domain: string): boolean => host === domain || host.endsWith(`.${domain}`)

/** The wildcards that cover a hostname, from the narrowest to `*`. */
export function widerThan(host: string): string[] {
  if (host === '*') return []
  const labels = host.replace(/^\*\./, '').split('.')
  const wildcards = labels.map((_, i) => `*.${labels.slice(i).join('.')}`)
  return [...wildcards.slice(1), '*']
}
