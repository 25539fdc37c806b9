// What a route's owner is told about its records: Events, and the last link of each host's chain.
import { isInside } from '../../config/dns.ts'
import {
  idOf,
  isLive,
  isTransient,
  linkTo,
  linkUnless,
  pending,
  placeOf,
  type Chain,
  type Kind,
  type Link,
  type Problem,
  type Records,
  type Report,
  type ResourceType,
  type Step,
} from '../../contract/index.ts'
import type { AddressOutputs } from '../../providers/address.ts'
import { faultOf } from '../../providers/failures.ts'
import { ANY_HOST } from '../../routes/gateway-api/hostnames.ts'
import { ROUTE_KINDS, servesHosts } from '../../routes/gateway-api/kinds.ts'
import { routeProblem } from '../../routes/problems.ts'
import { arrivalsIn, standbyProblems } from '../../routes/standby.ts'
import { groupBy, unique } from '../../support/collections.ts'
import { normal } from '../../support/conditions.ts'
import type { Claim } from './gateways.ts'
import { dnsProblem } from './problems.ts'
import type { Settings } from './settings.ts'

export interface Reporting {
  claims: Claim[]
  /** By host, `namespace/name` of the Gateway that its records lead to. */
  targets: Map<string, string | undefined>
  settings: Settings
  type: ResourceType<AddressOutputs>
}

const recordOf = ({ host: name }: Claim, { type: { type } }: Reporting, records: Records) =>
  records.get(idOf({ type, name }))

const isTarget = ({ host, gateway }: Claim, { targets }: Reporting): boolean =>
  targets.get(host) === placeOf(gateway.metadata)

/** Why the claim gets no record, whatever the provider says. */
function refusalOf(claim: Claim, reporting: Reporting): Problem | undefined {
  const { host, route, gateway } = claim
  const { settings, targets } = reporting
  const details = { field: 'spec.hostnames', hosts: [host] }
  if (host === ANY_HOST) {
    if (!servesHosts(route)) return undefined
    return dnsProblem('NoHostname', route, 'It gets no DNS record on a listener where neither names a hostname')
  }
  if (!isInside(host, settings)) {
    const message = `${host} gets no DNS record, because it is outside dns.domains (${settings.domains.join(', ')})`
    const fix = 'Correct the host, or add its domain to dns.domains'
    return { ...routeProblem('ExposureNotAllowed', route, message, details), fix }
  }
  const target = targets.get(host)
  if (!target || isTarget(claim, reporting)) return undefined
  const message = `The DNS record of ${host} is for the Gateway ${target}, not for ${placeOf(gateway.metadata)}`
  return dnsProblem('HostTaken', route, message, details)
}

function troubleOf(claim: Claim, reporting: Reporting, records: Records): Problem | undefined {
  const { host, route } = claim
  const record = recordOf(claim, reporting, records)
  const [failure, zone, hosts] = [faultOf(record), record?.outputs.inactiveZone, [host]]
  if (failure) {
    const message = failure.message.includes(host) ? failure.message : `${host}: ${failure.message}`
    const code = failure.kind === 'conflict' && failure.reason !== 'NoZone' ? 'DnsConflict' : 'DnsSyncFailed'
    return dnsProblem(code, route, message, { hosts, transient: isTransient(failure) })
  }
  const message = zone && `${host} does not resolve: its zone ${zone.name} is ${zone.status}, not active`
  return message ? dnsProblem('ZoneInactive', route, message, { hosts }) : undefined
}

export function reportsOn(reporting: Reporting, records: Records, steps: Step[]): Report[] {
  const written = new Set(steps.filter(({ error, action }) => !error && action !== 'delete').map(({ name }) => name))
  const arrivals = arrivalsIn(steps)
  const accepted = reporting.claims.filter((claim) => claim.accepted)
  return [...groupBy(accepted, ({ route }) => route)].map(([object, claims]) => {
    const published = claims.filter((claim) => written.has(claim.host) && isTarget(claim, reporting))
    const [hosts, addresses] = [published.map(({ host }) => host), published.flatMap((claim) => claim.addresses)]
    const event = normal('DnsSynced', `Pointed ${hosts.join(', ')} at ${unique(addresses).join(', ')}`)
    return {
      kind: ROUTE_KINDS.find(({ kind }) => kind === object.kind) as Kind,
      object,
      problems: [
        ...claims.flatMap((claim) => refusalOf(claim, reporting) ?? troubleOf(claim, reporting, records) ?? []),
        ...standbyProblems(object, unique(claims.map((claim) => recordOf(claim, reporting, records)))),
      ],
      events: published.length > 0 ? [event, ...arrivals(hosts)] : [],
    }
  })
}

function linkOf(claim: Claim, reporting: Reporting, records: Records): Link {
  const record = recordOf(claim, reporting, records)
  const link = linkTo(reporting.type, claim.host, record)
  // The records of a domain that was taken out of the settings stay until their removal is approved.
  if (!isInside(claim.host, reporting.settings))
    return linkUnless(link, refusalOf(claim, reporting), record && isLive(record) ? 'refused' : 'failing')
  if (!record && claim.addresses.length === 0)
    return linkUnless(link, pending(`The Gateway ${placeOf(claim.gateway.metadata)} has no address yet`), 'waiting')
  const isInactive = link.state === 'ready' && !record?.failure && record?.outputs.inactiveZone
  return isInactive ? linkUnless(link, troubleOf(claim, reporting, records)) : link
}

/** The Gateway's controller gives the other links, and says why a route is not accepted. */
export function chainsOf(reporting: Reporting, records: Records): Chain[] {
  const shown = reporting.claims.filter(
    (claim) => claim.host !== ANY_HOST && (claim.accepted || recordOf(claim, reporting, records)),
  )
  return shown.map((claim) => {
    const refusal = refusalOf(claim, reporting)
    const warnings = refusal?.severity === 'warning' ? [refusal.message] : []
    return { host: claim.host, object: claim.route, links: [linkOf(claim, reporting, records)], warnings }
  })
}
