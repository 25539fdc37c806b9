// The TXT records that say who looks after a host's address records: ours, and external-dns's.
import { Failure, type ResourceRecord } from '../contract/index.ts'
import { backoff } from '../support/backoff.ts'
import { HOUR, SECOND } from '../support/time.ts'
import type { Lookup, ZoneRecord } from './address.ts'

export const ADDRESS_TYPES = ['A', 'AAAA', 'CNAME']

export const addressesAt = <R extends ZoneRecord>(zone: Lookup<R>, name: string): R[] =>
  zone.get(name)?.filter(({ type }) => ADDRESS_TYPES.includes(type)) ?? []

export const textsAt = <R extends ZoneRecord>(zone: Lookup<R>, name: string): R[] =>
  zone.get(name)?.filter(({ type }) => type === 'TXT') ?? []

const PREFIX = '_gatehouse.'

/** An asterisk is a wildcard only as the first label, so it is spelt out. */
export const ownerTagName = (host: string): string => PREFIX + host.replace(/^\*\./, '_wildcard.')

/** The host that an owner tag of this name is for. */
export const hostOfOwnerTag = (name: string): string | undefined =>
  name.startsWith(PREFIX) ? name.slice(PREFIX.length).replace(/^_wildcard\./, '*.') : undefined

export const ownerTagText = (owner: string): string => `"heritage=gatehouse,owner=${owner}"`

/** The owner that the text of a TXT record names. It may have lost its quotes. */
export const ownerIn = (text: string): string | undefined => /^"?heritage=gatehouse,owner=([^",]+)/.exec(text)?.[1]

/** Where external-dns claims a host, unless it was given a prefix or a suffix. Its older releases leave the type out. */
const externalDnsNames = (host: string): string[] => [
  ...ADDRESS_TYPES.map((type) => `${type.toLowerCase()}-${host}`),
  host,
]

export const externalDnsOwnerIn = (text: string): string | undefined =>
  /^"?heritage=external-dns,(?:.*,)?external-dns\/owner=([^",]*)/.exec(text)?.[1]

/** The TXT records by which external-dns claims a host. */
export const externalDnsTags = <R extends ZoneRecord>(zone: Lookup<R>, host: string): R[] =>
  externalDnsNames(host)
    .flatMap((name) => textsAt(zone, name))
    .filter(({ value }) => externalDnsOwnerIn(value) !== undefined)

/**
 * A conflict between the tunnel's records and a load balancer's. When a Gateway goes from one to the other, it is over
 * within seconds, so the first attempts follow each other sooner than after other conflicts.
 */
export function awaitingRelease(message: string, record: ResourceRecord | undefined): Failure {
  const attempts = record?.failure?.kind === 'conflict' ? record.failure.attempts : 0
  const retryIn = backoff({ first: SECOND, max: HOUR }, attempts + 1)
  return new Failure('conflict', message, { reason: 'Conflict', retryIn })
}
