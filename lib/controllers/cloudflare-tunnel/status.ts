import { isTerminating, type Problem, type Records, type Report, type Step, type Typed } from '../../contract/index.ts'
import { INGRESS } from '../../kube/kinds.ts'
import type { Ingress } from '../../kube/objects.ts'
import { tunnelHost, type TunnelOutputs } from '../../providers/cloudflare/tunnel-driver.ts'
import { unique } from '../../support/collections.ts'
import { normal } from '../../support/conditions.ts'
import { dnsId, routeId } from './hosts.ts'
import { tunnelProblem } from './problems.ts'
import type { Source } from './source.ts'

const addressesOf = (ingress: Ingress) => ingress.status?.loadBalancer?.ingress ?? []

/** Why a host whose records are in place may still be out of reach. */
function zoneProblems(ingress: Ingress, host: string, records: Records): Problem[] {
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
  tunnelId: Typed<TunnelOutputs>,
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
    return [tunnelProblem('CloudflareSyncFailed', ingress, message, { hosts: own })]
  })

  const id = records.get(tunnelId)?.outputs.id
  const hostname = id && published.length > 0 ? tunnelHost(id) : undefined
  const announce = hostname && !addressesOf(ingress).some((address) => address.hostname === hostname)
  const synced = published.filter((host) => changed.has(host))
  return {
    kind: INGRESS,
    object: ingress,
    status: announce
      ? { loadBalancer: { ingress: [{ hostname, ports: [{ protocol: 'TCP', port: 443 }] }] } }
      : undefined,
    problems: [...problems, ...failures, ...published.flatMap((host) => zoneProblems(ingress, host, records))],
    events: synced.length > 0 ? [normal('CloudflareSynced', `Published ${synced.join(', ')}`)] : [],
  }
}

/** An Ingress that has changed its class keeps whatever address its new controller gave it. */
function withdrawal(ingress: Ingress, records: Records, tunnelId: Typed<TunnelOutputs>): Report[] {
  const id = records.get(tunnelId)?.outputs.id
  const others = addressesOf(ingress).filter(({ hostname }) => !id || hostname !== tunnelHost(id))
  if (isTerminating(ingress) || others.length === addressesOf(ingress).length) return []
  return [{ kind: INGRESS, object: ingress, status: { loadBalancer: { ingress: others.length > 0 ? others : null } } }]
}

export function reporter(
  sources: Source[],
  leaving: Ingress[],
  tunnelId: Typed<TunnelOutputs>,
): (records: Records, steps: Step[]) => Report[] {
  return (records, steps) => {
    const changed = new Set(steps.filter(({ error }) => !error).map(({ name }) => name))
    return [
      ...sources.map((source) => reportOn(source, records, tunnelId, changed)),
      ...leaving.flatMap((ingress) => withdrawal(ingress, records, tunnelId)),
    ]
  }
}
