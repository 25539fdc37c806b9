// What a request to each host passes: the Ingress or route, its login and backends, the connector, the tunnel, the route and the CNAME.
import {
  causeFrom,
  linkTo,
  linkUnless,
  objectLink,
  type Chain,
  type KubeObject,
  type Link,
  type Problem,
  type Records,
  type Typed,
} from '../../contract/index.ts'
import { DEPLOYMENT } from '../../kube/kinds.ts'
import { objectId, objectName } from '../../kube/object-driver.ts'
import type { Ingress } from '../../kube/objects.ts'
import { workloadLink } from '../../kube/workload-link.ts'
import { dnsType } from '../../providers/cloudflare/host-driver.ts'
import { routeType } from '../../providers/cloudflare/route-driver.ts'
import { TUNNEL, tunnelType, type TunnelOutputs } from '../../providers/cloudflare/tunnel-driver.ts'
import { loadedAt } from '../../providers/cloudflare/tunnel-probe.ts'
import { backendLinkFor } from '../../routes/backend-probe.ts'
import { hostsIn } from '../../routes/problems.ts'
import { memoised } from '../../support/collections.ts'
import type { Login } from './access/guards.ts'
import { CONNECTOR } from './connector.ts'
import { dnsId, routeId } from './hosts.ts'
import { tunnelProblem } from './problems.ts'
import type { PathClaim, Source } from './source.ts'
import { zoneProblems } from './status.ts'

/** A path that was skipped. One that was lost to another Ingress is still served, so it is only a warning. */
const SKIPPED = ['InvalidPath', 'UnsupportedBackend', 'TunnelFull']

export interface Shared {
  tunnel: { name: string; id: Typed<TunnelOutputs> }
  /** Absent when the connector is not ours to run. */
  connectorNamespace?: string
  /** By host. */
  logins: Map<string, Login>
}

type SharedLinks = (host: string) => Link[]

/** During a change of `tunnelName`, a host is on the tunnel that its CNAME names. */
function sharedLinks(records: Records, { tunnel, connectorNamespace: namespace }: Shared, tunnelId?: string): Link[] {
  const connector = namespace && records.get(objectId(DEPLOYMENT, namespace, CONNECTOR))
  const record =
    records.ofType(TUNNEL).find(({ outputs }) => tunnelId && outputs.id === tunnelId) ?? records.get(tunnel.id)
  const link = linkTo(tunnelType, record?.name ?? tunnel.name, record, { stage: 'tunnel' })
  const { id } = record?.outputs ?? {}
  const probe = id ? { type: TUNNEL, name: id, after: connector ? connector.readyAt : undefined } : undefined
  if (!namespace) return [{ ...link, probe }]
  const name = objectName({ kind: DEPLOYMENT, namespace, name: CONNECTOR })
  return [workloadLink('Connector', name, connector || undefined), { ...link, probe }]
}

function backendOf({ from, backend, backendProblem: problem }: PathClaim): Link[] {
  if (!backend) return []
  const link = backendLinkFor(from.object, backend)
  if (!problem) return [link]
  return [{ ...link, probe: undefined, state: problem.transient ? 'updating' : 'failing', cause: causeFrom(problem) }]
}

/** A standby gets no request, so only Cloudflare can tell that its connector has loaded the route. */
function routeLink(host: string, records: Records): Link {
  const record = records.get(routeId(host))
  const link = linkTo(routeType, host, record)
  const { tunnelId, version } = record?.outputs ?? {}
  const isStandby = tunnelId && version && records.get(dnsId(host))?.standbyFor
  return isStandby ? { ...link, probe: loadedAt(tunnelId, version) } : link
}

function published(object: KubeObject, host: string, managesDns: boolean, records: Records) {
  const route = routeLink(host, records)
  if (!managesDns) return { links: [route], doubts: [] }
  const problems = zoneProblems(object, host, records)
  const inactive = problems.find(({ code }) => code === 'ZoneInactive')
  const dns = linkTo(dnsType, host, records.get(dnsId(host)))
  const broken = inactive && ({ state: 'failing', cause: causeFrom(inactive) } as const)
  return { links: [route, { ...dns, ...broken }], doubts: problems.filter((problem) => problem !== inactive) }
}

function chainOf(
  { object, origin, ...source }: Source,
  host: string,
  records: Records,
  shared: SharedLinks,
  login?: Login,
): Chain {
  const problems = source.problems.filter(({ hosts }) => hosts.includes(host))
  const claims = source.claims.filter((claim) => claim.host === host)
  const invalid = problems.find(({ code }) => code === 'InvalidAnnotation')
  const skipped = problems.find(({ code }) => SKIPPED.includes(code))
  const own = linkUnless(objectLink(object), skipped ?? invalid, skipped ? 'failing' : 'refused')
  const told = new Set<Problem | undefined>([skipped ?? invalid, ...claims.map((claim) => claim.backendProblem)])
  const rest = problems.filter(
    (problem) => !told.has(problem) && problem.severity !== 'info' && problem.code !== 'AccessMissing',
  )
  const chain = (links: Link[], doubts: Problem[] = []) => {
    return {
      host,
      object,
      links: [own, ...links],
      warnings: [...rest, ...doubts].map(({ message }) => message),
    }
  }
  const why = problems.find(({ severity }) => severity === 'error')
  // A route without a claim or a problem waits for its Gateway to accept it.
  if (claims.length === 0 && (why || !source.gateway)) return { ...chain([]), unrouted: why && causeFrom(why) }
  const { links, doubts } = published(object, host, origin?.managesDns ?? !!records.get(dnsId(host)), records)
  const serves = { paths: claims.flatMap(({ name }) => name ?? []), https: true, login: login?.admission }
  return { ...chain([...claims.flatMap(backendOf), ...shared(host), ...links], doubts), serves }
}

/** An Ingress that names our class while no IngressClass of that name exists is nobody's. A hold may keep it serving. */
function classless(ingress: Ingress, records: Records, shared: SharedLinks): Chain[] {
  const message = `The IngressClass ${ingress.spec?.ingressClassName ?? ''} does not exist`
  const own = linkUnless(objectLink(ingress), tunnelProblem('IngressClassNotFound', ingress, message), 'refused')
  return hostsIn(ingress).map((host) => {
    const { links } = published(ingress, host, !!records.get(dnsId(host)), records)
    return { host, object: ingress, links: [own, ...(records.get(routeId(host)) ? shared(host) : []), ...links] }
  })
}

export function chainsOf(sources: Source[], unclassed: Ingress[], on: Shared): (records: Records) => Chain[] {
  return (records) => {
    const byTunnel = new Map<string | undefined, Link[]>()
    function shared(host: string): Link[] {
      const tunnelId = (records.get(dnsId(host)) ?? records.get(routeId(host)))?.outputs.tunnelId
      const [guard, links] = [
        on.logins.get(host)?.link,
        memoised(byTunnel, tunnelId, () => sharedLinks(records, on, tunnelId)),
      ]
      return guard ? [guard, ...links] : links
    }
    return [
      ...sources.flatMap((source) =>
        source.hosts.map((host) => chainOf(source, host, records, shared, on.logins.get(host))),
      ),
      ...unclassed.flatMap((ingress) => classless(ingress, records, shared)),
    ]
  }
}
