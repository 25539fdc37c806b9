// What an Access application says, in the form in which it is written and compared.
import { digest, same } from '../../support/hash.ts'
import type { ApplicationFields } from './access.ts'
import type { Application } from './schemas.ts'

/** The legacy controller's, so that its applications are taken over with their `aud`. */
const TAG = 'managed-by-cloudflare-tunnel-ingress-controller'
export const USUAL_SESSION = '24h'

/** Who may sign in, and how. */
export interface Rules {
  /** Their ids, in order. */
  policies: string[]
  session_duration: string
  allowed_idps: string[]
  auto_redirect_to_identity: boolean
}

export interface Content {
  name: string
  /** In order, and at least one. */
  hostnames: string[]
  rules: Rules
}

export const applicationName = (tunnelName: string, login: string): string => `ctic:${tunnelName}:${login}`

export const isTagged = ({ tags }: Application): boolean => !!tags?.includes(TAG)

/** The tunnel and the CloudflareAccess that it is named after, if it has our tag. */
export function namesakeOf(live: Application): { tunnel: string; login: string } | undefined {
  const [, tunnel, login] = /^ctic:(.+):([^:]+)$/.exec(live.name ?? '') ?? []
  return tunnel && login && isTagged(live) ? { tunnel, login } : undefined
}

export function hostnamesOf({ destinations, domain }: Application): string[] {
  const uris = destinations?.length ? destinations.map(({ uri }) => uri) : [domain]
  return uris.flatMap((uri) => uri ?? []).sort()
}

export function contentOf(live: Application): Content {
  const inOrder = (live.policies ?? []).toSorted((a, b) => (a.precedence ?? 0) - (b.precedence ?? 0))
  const rules = {
    policies: inOrder.flatMap(({ id }) => id ?? []),
    session_duration: live.session_duration ?? USUAL_SESSION,
    allowed_idps: live.allowed_idps ?? [],
    auto_redirect_to_identity: !!live.auto_redirect_to_identity,
  }
  return { name: live.name ?? '', hostnames: hostnamesOf(live), rules }
}

export const fieldsFor = ({ name, hostnames, rules }: Content): ApplicationFields => ({
  type: 'self_hosted',
  name,
  domain: hostnames[0] ?? '',
  destinations: hostnames.map((uri) => ({ type: 'public', uri })),
  ...rules,
  tags: [TAG],
})

/** The same for rules that let the same people in. */
export const admissionOf = ({ policies, allowed_idps }: Rules): string => digest([policies, allowed_idps.toSorted()], 8)

/** What differs, in the words of a plan. */
export function differences(live: Application, wanted: Content): string[] {
  const [{ name, hostnames, rules }, asked] = [contentOf(live), wanted.rules]
  const pairs = {
    name: [name, wanted.name],
    hosts: [hostnames, wanted.hostnames],
    policies: [rules.policies, asked.policies],
    'session duration': [rules.session_duration, asked.session_duration],
    'identity providers': [rules.allowed_idps.toSorted(), asked.allowed_idps.toSorted()],
    redirect: [rules.auto_redirect_to_identity, asked.auto_redirect_to_identity],
    tag: [isTagged(live), true],
  }
  return Object.entries(pairs).flatMap(([what, [is, should]]) => (same(is, should) ? [] : what))
}
