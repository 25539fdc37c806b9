// Brings together the Ingresses that name one host, and settles what they contest.
import { placeOf, type Problem } from '../../../contract/index.ts'
import { originOf } from '../../../providers/ngrok/url.ts'
import { DEFAULT_BACKEND } from '../../../routes/ingress.ts'
import { groupBy, unique } from '../../../support/collections.ts'
import { oldestFirst } from '../../../support/conditions.ts'
import { canonical } from '../../../support/hash.ts'
import type { Endpoint } from '../endpoint-domain.ts'
import { nameOf } from './endpoint-object-driver.ts'
import { hostOf } from './generated.ts'
import { namesPolicy, type Path, type Source } from './ingress-source.ts'
import { sourceProblem } from './problems.ts'
import { narrowestFirst } from './traffic-policy.ts'

export type Claim = Path & { source: Source }

export interface Host {
  name: string
  namespace: string
  /** The Ingress whose annotations count. */
  leader: Source
  /** The Ingresses of its namespace that name it, the oldest first. */
  members: Source[]
  /** In the order in which they are tried. */
  paths: Claim[]
  /** Why it is not published in its present form. */
  refusal?: Problem
  restrictions: string[]
  /** The generated endpoints that have its URL now. */
  live: Endpoint[]
  /** Why each of these Ingresses gets no request for it. */
  excluded: Map<Source, Problem>
  problems: Problem[]
}

/** The endpoints in the cluster, by whether a translation made them. */
export interface Existing {
  generated: Endpoint[]
  written: Endpoint[]
}

const namespaceOf = ({ ingress }: Source): string => ingress.metadata.namespace ?? ''

const settingsOf = ({ options: { policy, binding = 'public', pooling = false } }: Source) => ({
  'traffic-policy': policy?.value,
  bindings: binding,
  'pooling-enabled': pooling,
})

/** Why an Ingress cannot share the leader's endpoint, if it cannot. */
function obstacleTo(source: Source, leader: Source, host: string): Problem | undefined {
  const { ingress, options, refusal } = source
  if (namespaceOf(source) !== namespaceOf(leader)) {
    const message = `${host} belongs to an Ingress in the namespace ${namespaceOf(leader)}`
    return sourceProblem('HostTaken', ingress, message, { hosts: [host] })
  }
  const theirs = Object.entries(settingsOf(leader))
  const [differing] = Object.entries(settingsOf(source)).find(([, value], i) => value !== theirs[i]?.[1]) ?? []
  if (!differing)
    return options.restrictions.every((it) => leader.options.restrictions.includes(it)) ? undefined : refusal
  const message = `${host} has one endpoint, and the older Ingress ${leader.ingress.metadata.name} gives it another ngrok.com/${differing}`
  return sourceProblem('HostSettingsDiffer', ingress, message, { hosts: [host] })
}

const isDefault = ({ field }: Path): boolean => field === DEFAULT_BACKEND

/** Of equal paths, a policy comes first, since it may guard the backend. */
const byPrecedence = (a: Path, b: Path): number =>
  narrowestFirst(a.match, b.match) ||
  Number(isDefault(a)) - Number(isDefault(b)) ||
  Number(namesPolicy(b.ref)) - Number(namesPolicy(a.ref))

/** The paths that can get a request, and a Problem for each that another has taken. */
function settle(claims: Claim[]): Pick<Host, 'paths' | 'problems'> {
  const [paths, problems]: [Claim[], Problem[]] = [[], []]
  const holders = new Map<string, Claim>()
  for (const claim of claims.toSorted(byPrecedence)) {
    const { host, written, field, source, match, ref, policy } = claim
    const holder = holders.get(canonical(match))
    if (!holder) {
      paths.push(claim)
      if (!policy) holders.set(canonical(match), claim)
    } else if (isDefault(holder) === isDefault(claim) && !holder.problem && canonical(holder.ref) !== canonical(ref)) {
      const message = `${host}${written} is taken by ${holder.field} of the Ingress ${holder.source.ingress.metadata.name}`
      problems.push(sourceProblem('PathTaken', source.ingress, message, { field, hosts: [host] }))
    }
  }
  return { paths, problems }
}

/** An agent would join the pool of an endpoint that a user wrote, and share its requests under another policy. */
function inTheWay(host: string, { ingress, options }: Source, written: Endpoint[]): Problem | undefined {
  const [other] = options.pooling ? [] : written
  return other && sourceProblem('HostTaken', ingress, `${host} is served by ${nameOf(other)}`, { hosts: [host] })
}

function hostFrom(name: string, sources: [Source, ...Source[]], { generated, written }: Existing): Host {
  // The namespace that serves a host keeps it, even if an older Ingress elsewhere is edited to name it.
  const isServing = (source: Source) => generated.some(({ metadata }) => metadata.namespace === namespaceOf(source))
  const leader = sources.find(isServing) ?? sources[0]
  const namespace = namespaceOf(leader)
  const members = sources.filter((source) => namespaceOf(source) === namespace)
  const live = generated.filter(({ metadata }) => metadata.namespace === namespace)
  const taken = live.length > 0 ? undefined : inTheWay(name, leader, written)
  const excluded = new Map<Source, Problem>()
  for (const source of sources) {
    const obstacle = source === leader ? taken : obstacleTo(source, leader, name)
    if (obstacle) excluded.set(source, obstacle)
  }

  // The paths of an excluded member are closed, or a shorter prefix would serve them without the member's policy.
  const claims = members.flatMap((source) => {
    const closed = excluded.has(source) && { backend: undefined, policy: undefined, problem: excluded.get(source) }
    return source.paths.filter(({ host }) => host === name).map((path) => ({ ...path, source, ...closed }))
  })
  const admitted = claims.filter(({ source }) => !excluded.has(source))
  const isFree = ({ match }: Claim) => !admitted.some((other) => canonical(other.match) === canonical(match))
  const { paths, problems } = settle([...admitted, ...claims.filter((it) => excluded.has(it.source) && isFree(it))])
  const guards = admitted.filter(({ ref }) => namesPolicy(ref)).map((it) => `policy ${it.ref.name} at ${it.written}`)
  return {
    ...{ name, namespace, leader, members, paths, live, excluded },
    refusal: leader.refusal ?? taken,
    restrictions: unique([...leader.options.restrictions, ...guards]).sort(),
    problems: [...problems, ...excluded.values()],
  }
}

const isHttps = ({ spec }: Endpoint): boolean => (originOf(spec?.url ?? '')?.scheme ?? 'https') === 'https'

export const byHost = (endpoints: Endpoint[]): Map<string, Endpoint[]> =>
  groupBy(endpoints.filter(isHttps).sort(oldestFirst), hostOf)

export function hostsOf(sources: Source[], existing: Existing): Host[] {
  const [generated, written] = [byHost(existing.generated), byHost(existing.written)]
  const named = sources
    .toSorted((a, b) => oldestFirst(a.ingress, b.ingress))
    .flatMap((source) => unique(source.paths.map(({ host }) => host)).map((host) => ({ host, source })))
  return [...groupBy(named, ({ host }) => host)].map(([host, own]) =>
    hostFrom(host, own.map(({ source }) => source) as [Source], {
      generated: generated.get(host) ?? [],
      written: written.get(host) ?? [],
    }),
  )
}

/** Tells the backends of all namespaces apart. */
export const placeIn = ({ namespace }: Host, name: string): string => placeOf({ namespace, name })
