import {
  isTerminating,
  isTransient,
  type KubeObject,
  type Problem,
  type Records,
  type Report,
  type Step,
  type Typed,
} from '../../contract/index.ts'
import { INGRESS } from '../../kube/kinds.ts'
import type { Ingress } from '../../kube/objects.ts'
import { TUNNEL, tunnelHost, type TunnelOutputs } from '../../providers/cloudflare/tunnel-driver.ts'
import type { Gateway } from '../../routes/gateway-api/gateway-schema.ts'
import { GATEWAY, ROUTE_KINDS } from '../../routes/gateway-api/kinds.ts'
import { addressesOfGateway } from '../../routes/gateway-api/exposure.ts'
import { addressesOfIngress, statusWithAddresses } from '../../routes/ingress.ts'
import { arrivalsIn, standbyProblems } from '../../routes/standby.ts'
import { unique } from '../../support/collections.ts'
import { normal } from '../../support/conditions.ts'
import type { Exposed } from './gateways.ts'
import { dnsId, routeId } from './hosts.ts'
import { tunnelProblem } from './problems.ts'
import type { Source } from './source.ts'
import type { Switchover } from './switchover.ts'

interface Tunnel {
  tunnelId: Typed<TunnelOutputs>
  switchover?: Switchover
}

const hostnamesOf = (gateway: Gateway) => addressesOfGateway(gateway).map(({ value }) => ({ hostname: value }))

/** Whether it is the address of our tunnel, or of the one that we are leaving. */
const isOurs = ({ hostname }: { hostname?: string }, records: Records): boolean =>
  records.ofType(TUNNEL).some(({ outputs: { id } }) => id && hostname === tunnelHost(id))

/** Others may point their DNS records at an object's address, so it too moves only to a tunnel that is ready. */
function announcing(addresses: { hostname?: string }[], records: Records, { tunnelId, switchover }: Tunnel) {
  const id = records.get(tunnelId)?.outputs.id
  const hostname = id && tunnelHost(id)
  const stays = switchover && addresses.some((address) => isOurs(address, records) && address.hostname !== hostname)
  return { stays, hostname: stays ? undefined : hostname }
}

function switchoverProblem({ object, ...source }: Source, { to, stragglers }: Switchover): Problem[] {
  const hosts = source.hosts.filter((host) => stragglers.includes(host))
  const blocked = `${hosts.join(', ')} cannot move to the tunnel ${to}, so the connector stays on the old tunnel`
  if (hosts.length > 0) return [tunnelProblem('SwitchoverBlocked', object, blocked, { hosts, transient: true })]
  const waiting = `It stays on the old tunnel until the tunnel ${to} has a connector`
  return stragglers.length > 0 ? [] : [tunnelProblem('AwaitingConnector', object, waiting, { transient: true })]
}

/** Why a host whose records are in place may still be out of reach. */
export function zoneProblems(object: KubeObject, host: string, records: Records): Problem[] {
  const { inactiveZone, deepIn } = records.get(dnsId(host))?.outputs ?? {}
  const problems: Problem[] = []
  if (inactiveZone) {
    const message = `${host} is not served: its zone ${inactiveZone.name} is ${inactiveZone.status}, not active`
    problems.push(tunnelProblem('ZoneInactive', object, message, { hosts: [host] }))
  }
  if (deepIn) {
    const message = `${host}: Universal SSL covers only one level below ${deepIn}, so HTTPS fails unless the zone has another certificate for this host`
    problems.push(tunnelProblem('HostTooDeep', object, message, { hosts: [host] }))
  }
  return problems
}

/** What a pass has done to hosts. */
interface News {
  changed: Set<string>
  arrivals: ReturnType<typeof arrivalsIn>
}

function reportOn(source: Source, records: Records, tunnel: Tunnel, { changed, arrivals }: News): Report {
  const [{ object, gateway, origin, claims, problems }, { tunnelId, switchover }] = [source, tunnel]
  const idsOf = (host: string) => (origin?.managesDns ? [routeId(host), dnsId(host)] : [routeId(host)])
  const isInPlace = (id: string) => records.get(id)?.state === 'active' && !records.get(id)?.failure
  const hosts = unique(claims.map(({ host }) => host))
  const published = unique(claims.filter(({ serves }) => serves).map(({ host }) => host)).filter((host) =>
    idsOf(host).every(isInPlace),
  )
  const failures = [tunnelId, ...hosts.flatMap(idsOf)].flatMap((id: string) => {
    const { name = '', hosts: own, failure } = records.get(id) ?? {}
    if (!failure) return []
    const message = failure.message.includes(name) ? failure.message : `${name}: ${failure.message}`
    return [tunnelProblem('CloudflareSyncFailed', object, message, { hosts: own, transient: isTransient(failure) })]
  })

  const addresses = gateway ? hostnamesOf(gateway as Gateway) : addressesOfIngress(object as Ingress)
  const { hostname, stays } = announcing(addresses, records, tunnel)
  const isNew = hostname && published.length > 0 && !addresses.some((address) => address.hostname === hostname)
  const dnsOf = (host: string) => (origin?.managesDns ? records.get(dnsId(host)) : undefined)
  const synced = stays ? [] : published.filter((host) => changed.has(host) && !dnsOf(host)?.standbyFor)
  return {
    kind: ROUTE_KINDS.find(({ kind }) => kind === object.kind) ?? INGRESS,
    object,
    status:
      isNew && !gateway ? statusWithAddresses([{ hostname, ports: [{ protocol: 'TCP', port: 443 }] }]) : undefined,
    problems: [
      ...problems,
      ...failures,
      ...standbyProblems(object, hosts.map(dnsOf)),
      ...(stays && switchover ? switchoverProblem(source, switchover) : []),
      ...published.flatMap((host) => zoneProblems(object, host, records)),
    ],
    events: [
      ...(synced.length > 0 ? [normal('CloudflareSynced', `Published ${synced.join(', ')}`)] : []),
      ...arrivals(synced),
    ],
  }
}

/** The Gateway's own controller leaves this one field to us. */
function addressFor({ gateway, service }: Exposed, records: Records, tunnel: Tunnel): Report[] {
  const { hostname: value } = announcing(hostnamesOf(gateway), records, tunnel)
  return value && service
    ? [{ kind: GATEWAY, object: gateway, status: { addresses: [{ type: 'Hostname', value }] } }]
    : []
}

/** An Ingress that has changed its class keeps whatever address its new controller gave it. */
function withdrawal(ingress: Ingress, records: Records): Report[] {
  const others = addressesOfIngress(ingress).filter((address) => !isOurs(address, records))
  if (isTerminating(ingress) || others.length === addressesOfIngress(ingress).length) return []
  return [{ kind: INGRESS, object: ingress, status: statusWithAddresses(others) }]
}

export function reporter(
  { sources, leaving, gateways }: { sources: Source[]; leaving: KubeObject[]; gateways: Exposed[] },
  tunnel: Tunnel,
): (records: Records, steps: Step[]) => Report[] {
  return (records, steps) => {
    const changed = new Set(steps.filter(({ error }) => !error).map(({ name }) => name))
    const news = { changed, arrivals: arrivalsIn(steps) }
    return [
      ...sources.map((source) => reportOn(source, records, tunnel, news)),
      ...leaving.flatMap((ingress) => withdrawal(ingress as Ingress, records)),
      ...gateways.flatMap((gateway) => addressFor(gateway, records, tunnel)),
    ]
  }
}
