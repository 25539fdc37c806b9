import {
  isTerminating,
  isTransient,
  type Problem,
  type Records,
  type Report,
  type Step,
  type Typed,
} from '../../contract/index.ts'
import { INGRESS } from '../../kube/kinds.ts'
import type { Ingress } from '../../kube/objects.ts'
import { TUNNEL, tunnelHost, type TunnelOutputs } from '../../providers/cloudflare/tunnel-driver.ts'
import { hostsIn } from '../../routes/problems.ts'
import { unique } from '../../support/collections.ts'
import { normal } from '../../support/conditions.ts'
import { dnsId, routeId } from './hosts.ts'
import { tunnelProblem } from './problems.ts'
import type { Source } from './source.ts'
import type { Switchover } from './switchover.ts'

interface Tunnel {
  tunnelId: Typed<TunnelOutputs>
  switchover?: Switchover
}

const addressesOf = (ingress: Ingress) => ingress.status?.loadBalancer?.ingress ?? []

/** Whether it is the address of our tunnel, or of the one that we are leaving. */
const isOurs = ({ hostname }: { hostname?: string }, records: Records): boolean =>
  records.ofType(TUNNEL).some(({ outputs: { id } }) => id && hostname === tunnelHost(id))

function switchoverProblem(ingress: Ingress, { to, stragglers }: Switchover): Problem[] {
  const hosts = hostsIn(ingress).filter((host) => stragglers.includes(host))
  const blocked = `${hosts.join(', ')} cannot move to the tunnel ${to}, so the connector stays on the old tunnel`
  if (hosts.length > 0) return [tunnelProblem('SwitchoverBlocked', ingress, blocked, { hosts, transient: true })]
  const waiting = `It stays on the old tunnel until the tunnel ${to} has a connector`
  return stragglers.length > 0 ? [] : [tunnelProblem('AwaitingConnector', ingress, waiting, { transient: true })]
}

/** Why a host whose records are in place may still be out of reach. */
export function zoneProblems(ingress: Ingress, host: string, records: Records): Problem[] {
  const { inactiveZone, deepIn } = records.get(dnsId(host))?.outputs ?? {}
  const problems: Problem[] = []
  if (inactiveZone) {
    const message = `${host} is not served: its zone ${inactiveZone.name} is ${inactiveZone.status}, not active`
    problems.push(tunnelProblem('ZoneInactive', ingress, message, { hosts: [host] }))
  }
  if (deepIn) {
    const message = `${host}: Universal SSL covers only one level below ${deepIn}, so HTTPS fails unless the zone has another certificate for this host`
    problems.push(tunnelProblem('HostTooDeep', ingress, message, { hosts: [host] }))
  }
  return problems
}

function reportOn(
  { ingress, origin, claims, problems }: Source,
  records: Records,
  { tunnelId, switchover }: Tunnel,
  changed: Set<string>,
): Report {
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
    return [tunnelProblem('CloudflareSyncFailed', ingress, message, { hosts: own, transient: isTransient(failure) })]
  })

  const id = records.get(tunnelId)?.outputs.id
  const hostname = id && published.length > 0 ? tunnelHost(id) : undefined
  const isNew = hostname && !addressesOf(ingress).some((address) => address.hostname === hostname)
  // Others may point their DNS records at this address, so it too moves only to a tunnel that is ready.
  const stays =
    switchover && addressesOf(ingress).some((address) => isOurs(address, records) && address.hostname !== hostname)
  const announce = isNew && !stays
  const synced = stays ? [] : published.filter((host) => changed.has(host))
  return {
    kind: INGRESS,
    object: ingress,
    status: announce
      ? { loadBalancer: { ingress: [{ hostname, ports: [{ protocol: 'TCP', port: 443 }] }] } }
      : undefined,
    problems: [
      ...problems,
      ...failures,
      ...(stays ? switchoverProblem(ingress, switchover) : []),
      ...published.flatMap((host) => zoneProblems(ingress, host, records)),
    ],
    events: synced.length > 0 ? [normal('CloudflareSynced', `Published ${synced.join(', ')}`)] : [],
  }
}

/** An Ingress that has changed its class keeps whatever address its new controller gave it. */
function withdrawal(ingress: Ingress, records: Records): Report[] {
  const others = addressesOf(ingress).filter((address) => !isOurs(address, records))
  if (isTerminating(ingress) || others.length === addressesOf(ingress).length) return []
  return [{ kind: INGRESS, object: ingress, status: { loadBalancer: { ingress: others.length > 0 ? others : null } } }]
}

export function reporter(
  sources: Source[],
  leaving: Ingress[],
  tunnel: Tunnel,
): (records: Records, steps: Step[]) => Report[] {
  return (records, steps) => {
    const changed = new Set(steps.filter(({ error }) => !error).map(({ name }) => name))
    return [
      ...sources.map((source) => reportOn(source, records, tunnel, changed)),
      ...leaving.flatMap((ingress) => withdrawal(ingress, records)),
    ]
  }
}
