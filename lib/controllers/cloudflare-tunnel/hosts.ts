import {
  idOf,
  KEEP,
  kept,
  placeOf,
  refName,
  refTo,
  type KubeObject,
  type Records,
  type Resource,
  type ResourceRecord,
} from '../../contract/index.ts'
import { INGRESS } from '../../kube/kinds.ts'
import { DNS, type HostSpec } from '../../providers/cloudflare/host-driver.ts'
import { ROUTE, type RouteSpec } from '../../providers/cloudflare/route-driver.ts'
import { groupBy, unique } from '../../support/collections.ts'
import { oldestFirst } from '../../support/conditions.ts'
import { mostSpecificFirst } from './paths.ts'
import { tunnelProblem } from './problems.ts'
import { RANKS, type PathClaim, type Source } from './source.ts'

export const routeId = (host: string) => idOf({ type: ROUTE, name: host })
export const dnsId = (host: string) => idOf({ type: DNS, name: host })

/** The Gateways that a route leads to, as `namespace/name`. That of its owner is the first. */
export const gatewaysOn = (route: ResourceRecord | undefined): string[] => (route?.notes?.gateways ?? []) as string[]

export interface Publishing {
  records: Records
  confineHosts: boolean
  tunnel: { resourceId: string; spec: HostSpec }
  /** The Gateways whose spec cannot be read, as `namespace/name`. */
  frozen?: string[]
}

function lose({ from, host, field }: PathClaim, code: 'HostConfined' | 'PathTaken', message: string): void {
  from.problems.push(tunnelProblem(code, from.object, message, { field, hosts: [host] }))
}

/** Which namespaces may route a Gateway's hosts is for its listeners to say. */
const namespaceOf = ({ from }: PathClaim) => (from.gateway ?? from.object).metadata.namespace

const homeOf = (route: ResourceRecord | undefined): string | undefined =>
  route?.owner?.kind === INGRESS.kind ? route.owner.namespace : gatewaysOn(route)[0]?.split('/')[0]

/** The record remembers who came first. Age alone would let an old Ingress take a host by being edited. */
function confined(host: string, claims: PathClaim[], records: Records): PathClaim[] {
  const namespaces = claims.map(namespaceOf)
  if (namespaces.every((namespace) => namespace === namespaces[0])) return claims
  const recorded = homeOf(records.get(routeId(host)))
  const home = namespaces.includes(recorded) ? recorded : namespaces[0]
  for (const claim of claims.filter((other) => namespaceOf(other) !== home)) {
    lose(claim, 'HostConfined', `${host} belongs to the namespace ${home ?? ''} (cloudflare.confineHosts)`)
  }
  return claims.filter((claim) => namespaceOf(claim) === home)
}

/** A Gateway settles among its own routes by itself, with more to go by than the path. */
const shareAGateway = (a: PathClaim, b: PathClaim): boolean => !!a.from.gateway && a.from.gateway === b.from.gateway

function rivalOf({ from, rank }: PathClaim, loser: PathClaim): string {
  const [rule, older] = rank === loser.rank ? ['an earlier rule', 'the older '] : ['another rule', '']
  if (from === loser.from) return rule
  const sameRoute = from.gateway && from.object === loser.from.object
  return older + refName(refTo(sameRoute ? (from.gateway as KubeObject) : from.object))
}

/** Of the claims to one host, those that get their path. The source of each other is told who has it. */
export function winners(claims: PathClaim[]): PathClaim[] {
  if (claims.length === 1) return claims
  const byPattern = new Map<string, PathClaim>()
  for (const claim of claims.toSorted((a, b) => a.rank - b.rank)) {
    const winner = byPattern.get(claim.match.pattern)
    if (!winner) byPattern.set(claim.match.pattern, claim)
    // A default backend asks only for what no rule takes.
    else if (!shareAGateway(winner, claim) && (claim.rank !== RANKS.default || winner.rank === RANKS.default))
      lose(claim, 'PathTaken', `${claim.host}${claim.path} is already routed by ${rivalOf(winner, claim)}`)
  }
  return claims.filter((claim) => {
    const winner = byPattern.get(claim.match.pattern) as PathClaim
    return winner === claim || shareAGateway(winner, claim)
  })
}

function resourcesFor(host: string, claims: PathClaim[], { records, tunnel }: Publishing): Resource[] {
  const [first] = claims
  if (!first) return []
  const [hosts, owner] = [[host], refTo(first.from.object)]
  const resource = (type: string, spec: unknown, needs: string[]): Resource => {
    return { type, name: host, hosts, owner, removal: 'delete', spec, needs }
  }
  const distinct = [...new Map(claims.map((claim) => [claim.match.pattern, claim])).values()]
  const rules = distinct.sort((a, b) => mostSpecificFirst(a.match, b.match)).map(({ rule }) => rule)
  const serves = claims.some((claim) => claim.serves)
  // A host is first published when it can serve. After that it stays, and answers 503 while its backends are missing.
  const routed = serves || (rules.some((rule) => !('keep' in rule)) && records.get(routeId(host))?.origin !== undefined)
  const spec = routed ? ({ tunnelId: tunnel.spec.tunnelId, rules } satisfies RouteSpec) : KEEP
  const route = resource(ROUTE, spec, [tunnel.resourceId])
  // The prefetch sees one Ingress, and must know that it cannot judge this host by that.
  if (claims.some(({ from }) => from !== first.from)) route.notes = { shared: true }
  const gateways = unique(claims.flatMap(({ from }) => (from.gateway ? placeOf(from.gateway.metadata) : [])))
  if (gateways.length > 0) route.notes = { ...route.notes, gateways }

  const managing = claims.filter(({ from }) => from.origin?.managesDns ?? true)
  if (managing.length === 0) return [route]
  const target = managing.some((claim) => claim.serves) ? tunnel.spec : KEEP
  return [route, resource(DNS, target, [tunnel.resourceId, routeId(host)])]
}

/** What an invalid Ingress or Gateway had stays, even for a host that it no longer names. */
function lastGood(sources: Source[], { records, frozen = [] }: Publishing): Resource[] {
  const invalid = new Set(sources.filter(({ origin }) => !origin).map(({ object }) => refName(refTo(object))))
  if (invalid.size + frozen.length === 0) return []
  const isFrozen = (host: string) => gatewaysOn(records.get(routeId(host))).some((gateway) => frozen.includes(gateway))
  return [...records.ofType(ROUTE), ...records.ofType(DNS)]
    .filter(({ name, owner }) => (!!owner && invalid.has(refName(owner))) || isFrozen(name))
    .map(kept)
}

/** A route and a DNS pair for each host. Contests are settled here: each source keeps the claims that it won. */
export function publishHosts(sources: Source[], publishing: Publishing): Resource[] {
  const { records, confineHosts } = publishing
  const byHost = groupBy(
    sources.flatMap((source) => source.claims.splice(0)),
    ({ host }) => host,
  )
  const resources = [...byHost].flatMap(([host, claims]) => {
    const byAge = claims.sort((a, b) => oldestFirst(a.from.object, b.from.object))
    const won = winners(confineHosts ? confined(host, byAge, records) : byAge)
    for (const claim of won) claim.from.claims.push(claim)
    return resourcesFor(host, won, publishing)
  })
  return [...resources, ...lastGood(sources, publishing).filter(({ name }) => !byHost.has(name))]
}
