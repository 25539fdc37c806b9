// The routes of the Gateways that use the tunnel, as claims to its hosts.
import { isControlledBy, isTerminating, placeOf, type Reader, type Records } from '../../contract/index.ts'
import { SERVICE } from '../../kube/kinds.ts'
import type { Service } from '../../kube/objects.ts'
import type { Rule } from '../../providers/cloudflare/configuration.ts'
import {
  BY_TUNNEL,
  exposedHosts,
  exposureOf,
  mayBeExposedBy,
  type ExposedHost,
  type ServedGateways,
} from '../../routes/gateway-api/exposure.ts'
import type { Gateway } from '../../routes/gateway-api/gateway-schema.ts'
import { ANY_HOST } from '../../routes/gateway-api/hostnames.ts'
import { GATEWAY, HTTP_ROUTE } from '../../routes/gateway-api/kinds.ts'
import type { Listener } from '../../routes/gateway-api/listeners.ts'
import { parseRoute } from '../../routes/gateway-api/parse-route.ts'
import type { RouteObject } from '../../routes/gateway-api/route-schema.ts'
import { all } from '../../support/batches.ts'
import { groupBy, unique } from '../../support/collections.ts'
import { oldestFirst } from '../../support/conditions.ts'
import { gatewaysOn, routeId } from './hosts.ts'
import { EVERY_PATH, matchForRoute } from './paths.ts'
import { tunnelProblem } from './problems.ts'
import type { Settings } from './settings.ts'
import { RANKS, type PathClaim, type Source } from './source.ts'

/** A Gateway that asks for the tunnel, in a namespace that may use it. */
export interface Exposed {
  gateway: Gateway
  service?: Service
  /** Absent while its spec or its annotation cannot be read. */
  hosts?: ExposedHost[]
}

export async function readGateways(
  kube: Reader,
  { gatewayNamespaces = [] }: Settings,
  served?: ServedGateways,
): Promise<Exposed[]> {
  if (!served || gatewayNamespaces.length === 0) return []
  const gateways = (await kube.list<Gateway>(GATEWAY)).filter(
    (gateway) =>
      mayBeExposedBy(BY_TUNNEL, gateway, served) && gatewayNamespaces.includes(gateway.metadata.namespace ?? ''),
  )
  const read = async (gateway: Gateway): Promise<Exposed> => {
    if (exposureOf(gateway) !== BY_TUNNEL) return { gateway }
    const { namespace, uid } = gateway.metadata
    const [hosts, services] = await all([
      exposedHosts(kube, gateway, served),
      kube.list<Service>(SERVICE, { namespace }),
    ])
    return { gateway, hosts, service: services.find((it) => isControlledBy(it, uid) && !isTerminating(it)) }
  }
  return all(gateways.sort(oldestFirst).map(read))
}

/**
 * An HTTP listener beside an HTTPS one often only redirects to it, which would never end. The certificate is not
 * checked, as for an Ingress's backend: visitors see Cloudflare's, so this one need not be trusted by anyone.
 */
function ruleFor(host: string, listeners: Listener[], { metadata }: Service, { clusterDomain }: Settings): Rule {
  const [{ protocol, port }] = [...listeners.filter((it) => it.protocol === 'HTTPS'), ...listeners] as [Listener]
  const service = `${protocol.toLowerCase()}://${metadata.name}.${metadata.namespace ?? ''}.svc.${clusterDomain}:${port}`
  const name = host.startsWith('*') ? { matchSNItoHost: true } : { originServerName: host }
  return protocol === 'HTTPS' ? { service, originRequest: { ...name, noTLSVerify: true } } : { service }
}

type Path = Pick<PathClaim, 'path' | 'field' | 'match' | 'rank'>

const WHOLE_HOST: Path = { path: '', field: 'spec.hostnames', match: EVERY_PATH, rank: RANKS.default }

/** A route that cannot be read asks only for what nobody else takes. */
function pathsOf(route: RouteObject): Path[] {
  const paths = parseRoute(route).rules.flatMap(({ field, matches }) =>
    matches.flatMap(({ path }) => {
      const match = matchForRoute(path)
      return match ? { path: path.value, field, match, rank: RANKS.written } : []
    }),
  )
  return paths.length > 0 ? paths : [WHOLE_HOST]
}

function sourceOf(gateway: Gateway, object: RouteObject, own: ExposedHost[]): Source {
  const hosts = object.kind === HTTP_ROUTE.kind ? own.map(({ host }) => host).filter((host) => host !== ANY_HOST) : []
  const source: Source = {
    object,
    gateway,
    hosts,
    origin: { scheme: 'http', managesDns: true },
    claims: [],
    problems: [],
  }
  if (hosts.length === own.length) return source
  const why =
    object.kind === HTTP_ROUTE.kind ? 'neither it nor its listener has a hostname' : 'a tunnel carries HTTPRoutes only'
  const message = `The route is not published through the Gateway ${placeOf(gateway.metadata)}: ${why}`
  return { ...source, problems: [tunnelProblem('RouteNotPublished', object, message)] }
}

/**
 * A host that one Gateway has to itself gets a single rule, so that editing its routes costs no call. Only where it is
 * shared, with Ingresses or another Gateway, do the routes claim their paths one by one.
 */
export function routeSources(gateways: Exposed[], ingresses: Source[], records: Records, settings: Settings): Source[] {
  if (gateways.length === 0) return []
  const served = gateways.map(({ hosts = [] }) => hosts.filter(({ route }) => route.kind === HTTP_ROUTE.kind))
  const named = [ingresses.flatMap(({ hosts }) => hosts), ...served.map((own) => own.map(({ host }) => host))]
  const claimants = groupBy(named.flatMap(unique), (host) => host)

  return gateways.flatMap(({ gateway, service, hosts = [] }, i) => {
    const byHost = groupBy(served[i] ?? [], ({ host }) => host)
    return [...groupBy(hosts, ({ route }) => route)].map(([route, own]) => {
      const from = sourceOf(gateway, route, own)
      for (const { host, accepted } of own.filter(({ host }) => from.hosts.includes(host))) {
        // A bad edit, or a status that a restore has lost, does not take a host's records away.
        if (!accepted && !gatewaysOn(records.get(routeId(host))).includes(placeOf(gateway.metadata))) continue
        const listeners = (byHost.get(host) ?? []).flatMap((it) => it.listeners)
        const rule = service && ruleFor(host, listeners, service, settings)
        for (const path of claimants.get(host)?.length === 1 ? [WHOLE_HOST] : pathsOf(route)) {
          const { pattern } = path.match
          const own = rule ? { path: pattern || undefined, ...rule } : { keep: [pattern] }
          from.claims.push({ ...path, host, rule: own, serves: !!rule, from })
        }
      }
      return from
    })
  })
}
