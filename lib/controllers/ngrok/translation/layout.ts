// Which endpoints serve the hosts of Ingresses. A new host gets those that the operator would give it. One that is
// published keeps the endpoint that has its URL, because ngrok cannot hand a URL from an agent to the cloud without a gap.
import { placeOf, type Kind } from '../../../contract/index.ts'
import { compareText, groupBy, unique } from '../../../support/collections.ts'
import type { AgentEndpoint } from '../crds.ts'
import type { Endpoint } from '../endpoint-domain.ts'
import { AGENT, CLOUD } from '../kinds.ts'
import { provenanceOf, servedFor, servedHosts, type Served } from '../provenance.ts'
import { keyOf } from './endpoint-object-driver.ts'
import {
  forwardsTo,
  generatedName,
  honours,
  internalEndpoint,
  isInternalEndpoint,
  publicSpec,
  withInternals,
  type Generated,
  type Retained,
} from './generated.ts'
import { placeIn, type Claim, type Existing, type Host } from './hosts.ts'
import type { Backend } from './ingress-source.ts'
import { routingPolicy, type Target } from './traffic-policy.ts'

export interface Layout {
  endpoints: Generated[]
  retained: Retained[]
}

/** The endpoint that has a host's URL. An agent's serves one backend itself. */
interface Front {
  host: Host
  kind: Kind
  name: string
  local?: Backend
}

/** The cluster's AgentEndpoints, by `namespace/name`. */
interface Agents {
  generated: Map<string, Endpoint>
  /** Those that users wrote, and those that are some host's front. */
  taken: Set<string>
}

const isAgent = (live: Endpoint): live is AgentEndpoint => live.kind === AGENT.kind
const backendsOf = ({ paths }: Host): Backend[] => paths.flatMap(({ backend }) => backend ?? [])

/** What serves may stay only if it is no more open than the refused version, and has no path of an Ingress that has left. */
function mayStay(live: Endpoint, host: Host): boolean {
  const isMember = ({ name }: Served) => host.members.some(({ ingress }) => ingress.metadata.name === name)
  return honours(live, host) && (provenanceOf(live)?.serves.every(isMember) ?? true)
}

/** The front that a host has, unless its mapping strategy has changed since. */
function presentFront(host: Host, { generated }: Agents): Front | undefined {
  const { verbose } = host.leader.options
  const agent = verbose ? undefined : host.live.find(isAgent)
  if (!agent?.spec) {
    const cloud = host.live.find((live) => !isAgent(live) && (verbose || !provenanceOf(live)?.verbose))
    return cloud && { host, kind: CLOUD, name: cloud.metadata.name }
  }
  const { name } = agent.metadata
  const { upstream } = agent.spec
  const backends = backendsOf(host)
  const local =
    backends.find((it) => it.name === name) ??
    backends.find((it) => it.upstream.url === upstream.url) ??
    backends.find((it) => !generated.has(placeIn(host, it.name))) ??
    backends[0]
  // An agent needs an upstream even while no path leads to one.
  return { host, kind: AGENT, name, local: local ?? { name: '', upstream } }
}

/** The agent of a backend that no other host uses takes the URL. Without one, a cloud endpoint does. */
function newFront(
  host: Host,
  { generated, taken }: Agents,
  isShared: (place: string) => boolean,
  endpoints: Endpoint[],
): Front {
  // An agent's hosts are rewritten first, while the endpoint of one that has left may still forward to it.
  const isOnlyOurs = (internal: Endpoint) =>
    !!servedHosts(internal)?.every((it) => it === host.name) &&
    !endpoints.some((other) => !host.live.includes(other) && forwardsTo(other, internal.spec?.url))
  function isFree({ name }: Backend): boolean {
    const place = placeIn(host, name)
    const live = generated.get(place)
    if (isShared(place) || taken.has(place)) return false
    if (!live) return true
    return isInternalEndpoint(live) ? isOnlyOurs(live) : !!keyOf(live)
  }
  const local = host.leader.options.verbose ? undefined : backendsOf(host).find(isFree)
  return local ? { host, kind: AGENT, name: local.name, local } : { host, kind: CLOUD, name: generatedName(host.name) }
}

/** The operator's name for a backend's agent, unless a front has it. */
function internalAt(host: Host, { name }: Backend, { generated, taken }: Agents): { name: string; url: string } {
  const spare = generatedName(`${name}-internal`)
  const free = [name, spare]
    .filter((it) => !taken.has(placeIn(host, it)))
    .map((it) => ({ name: it, live: generated.get(placeIn(host, it)) }))
  const present = free.find(({ live }) => live && isInternalEndpoint(live))
  // Any other that the operator made may be a Gateway's.
  const chosen = present ?? free.find(({ live }) => !live || !!keyOf(live) || host.live.includes(live))
  const own = chosen?.name ?? spare
  return { name: own, url: present?.live?.spec?.url ?? `https://${own}.internal` }
}

function servedBy(claims: Claim[]): Served[] {
  const byIdentity = new Map(claims.map((it) => [`${it.host} ${it.source.ingress.metadata.name}`, it]))
  const sorted = [...byIdentity].sort(([a], [b]) => compareText(a, b))
  return sorted.map(([, { source, host }]) => servedFor(source.ingress, host))
}

/** By the place of the backend. */
function internalEndpoints(fronts: Front[], agents: Agents): Map<string, Generated> {
  const uses = fronts.flatMap(({ host, local }) =>
    host.paths.flatMap(({ backend, ...claim }) =>
      backend && backend.name !== local?.name ? { host, backend, claim } : [],
    ),
  )
  const endpoints = new Map<string, Generated>()
  for (const [place, own] of groupBy(uses, ({ host, backend }) => placeIn(host, backend.name))) {
    const [{ host, backend, claim }] = own as [(typeof uses)[number]]
    const { name, url } = internalAt(host, backend, agents)
    const serves = servedBy(own.map((it) => it.claim))
    endpoints.set(place, internalEndpoint({ owner: claim.source.ingress, name, serves }, url, backend.upstream))
  }
  return endpoints
}

function frontEndpoint({ host, kind, name, local }: Front, internals: Map<string, Generated>): Generated {
  const { leader, paths, namespace, restrictions, excluded } = host
  const internalFor = ({ backend }: Claim) =>
    backend && backend.name !== local?.name ? internals.get(placeIn(host, backend.name)) : undefined
  function targetOf(claim: Claim): Target {
    const internal = internalFor(claim)
    if (internal) return { forward: internal.spec.url }
    return claim.backend ? 'local' : claim.policy ? { policy: claim.policy } : { status: 503 }
  }
  const routes = paths.map((claim) => ({ match: claim.match, target: targetOf(claim) }))
  return {
    ...{ kind, namespace, name, owner: leader.ingress },
    spec: publicSpec(
      `https://${host.name}`,
      leader.options,
      routingPolicy(leader.policy ?? {}, routes),
      local?.upstream,
    ),
    provenance: {
      serves: servedBy(paths.filter(({ source }) => !excluded.has(source))),
      verbose: leader.options.verbose || undefined,
      restrictions,
    },
    forwardsTo: unique(paths.flatMap((claim) => internalFor(claim) ?? [])),
  }
}

export function layOut(hosts: Host[], { generated, written }: Existing): Layout {
  const retained = hosts.flatMap((host) =>
    host.live
      .filter((live) => host.refusal && mayStay(live, host))
      .flatMap((live) => withInternals(live, generated))
      .map((live) => ({ live, owner: host.leader.ingress })),
  )
  const placesOf = (endpoints: Endpoint[]) => endpoints.filter(isAgent).map(({ metadata }) => placeOf(metadata))
  const agents: Agents = {
    generated: new Map(generated.filter(isAgent).map((live) => [placeOf(live.metadata), live])),
    taken: new Set(placesOf([...written, ...retained.map(({ live }) => live).filter((it) => !isInternalEndpoint(it))])),
  }
  function take(front: Front | undefined): Front | undefined {
    if (front?.kind === AGENT) agents.taken.add(placeIn(front.host, front.name))
    return front
  }

  // A new host waits until one of its paths leads somewhere, so that it gets the endpoint that it is going to need.
  const leadsSomewhere = ({ paths }: Host) => paths.some(({ problem }) => !problem)
  const published = hosts.filter((host) => !host.refusal && (host.live.length > 0 || leadsSomewhere(host)))
  const users = groupBy(
    published.flatMap((host) => unique(backendsOf(host).map(({ name }) => placeIn(host, name)))),
    (place) => place,
  )
  const isShared = (place: string) => users.get(place)?.length !== 1
  const present = published.map((host) => take(presentFront(host, agents)))
  const fronts = published.flatMap((host, i) => present[i] ?? take(newFront(host, agents, isShared, generated)) ?? [])
  const internals = internalEndpoints(fronts, agents)
  return { endpoints: [...internals.values(), ...fronts.map((front) => frontEndpoint(front, internals))], retained }
}
