// From CloudflareAccess objects to Access applications: which hosts each is to cover.
import {
  idOf,
  isLive,
  isTerminating,
  KEEP,
  kept,
  placeOf,
  refName,
  refTo,
  type Problem,
  type Records,
  type Resource,
  type ResourceRecord,
  type Typed,
  type View,
} from '../../../contract/index.ts'
import {
  APPLICATION,
  type ApplicationOutputs,
  type ApplicationSpec,
} from '../../../providers/cloudflare/application-driver.ts'
import { applicationName } from '../../../providers/cloudflare/application-fields.ts'
import { ROUTE } from '../../../providers/cloudflare/route-driver.ts'
import { accessSpec, targetsOf, type AccessSpec, type CloudflareAccess } from '../../../routes/access.ts'
import { unknownFields } from '../../../routes/gateway-api/problems.ts'
import { readSpec } from '../../../routes/gateway-api/spec.ts'
import { groupBy, unique } from '../../../support/collections.ts'
import { oldestFirst } from '../../../support/conditions.ts'
import { digest } from '../../../support/hash.ts'
import { widerThan } from '../../../support/names.ts'
import { dnsId } from '../hosts.ts'
import { tunnelProblem } from '../problems.ts'
import type { Settings } from '../settings.ts'
import type { Source } from '../source.ts'

export interface Application {
  id: Typed<ApplicationOutputs>
  /** `namespace/name` of its object. */
  name: string
  /** Absent when the object has vanished without our seeing it deleted. */
  object?: CloudflareAccess
  teamName: string
  /** The hosts that it is to protect. */
  hosts: string[]
  /** Those, and the ones that it has lost to another. */
  reach: string[]
  /** Absent while there is no host to make it for. */
  resource?: Resource
  /** The hosts that this pass will try to have it cover. */
  coming: string[]
  problems: Problem[]
}

export const claimedBy = ({ claims }: Source): string[] => unique(claims.map(({ host }) => host))

/** A Gateway lets a request that a host's own routes do not take fall to a wildcard's, so that host is a way in too. */
export function reachOf(source: Source, sources: Source[]): string[] {
  const own = claimedBy(source)
  if (!source.gateway || !own.some((host) => host.startsWith('*'))) return own
  const neighbours = sources.filter(({ gateway }) => gateway === source.gateway).flatMap(claimedBy)
  return unique([...own, ...neighbours.filter((host) => widerThan(host).some((wider) => own.includes(wider)))])
}

export function parseAccess(object: CloudflareAccess): { spec?: AccessSpec; problems: Problem[] } {
  const reading = readSpec(accessSpec, object)
  if (reading.error !== undefined)
    return { problems: [tunnelProblem('InvalidAccess', object, reading.error, { field: reading.field })] }
  const misspelt = unknownFields(object, reading.unknown)
  return misspelt ? { problems: [{ ...misspelt, reason: 'Invalid' }] } : { spec: reading.spec, problems: [] }
}

/** The hosts whose routes may still rely on an application, by its id. */
function relying(records: Records): Map<string, { host: string }[]> {
  const pairs = records
    .ofType(ROUTE)
    .flatMap(({ name: host, origin, needs = [], formerNeeds = [] }) =>
      origin ? [...needs, ...formerNeeds].map((id) => ({ id, host })) : [],
    )
  return groupBy(pairs, ({ id }) => id)
}

/** While an edit waits for its next attempt, the routes that need the application must not wait with it. */
const isResting = (record: ResourceRecord | undefined, spec: ApplicationSpec, now: number): boolean =>
  record?.state === 'active' &&
  !!record.failure &&
  record.failure.retryAt > now &&
  record.failure.specHash === digest(spec) &&
  record.failure.specHash !== record.specHash

function missingTargets(object: CloudflareAccess, found: Map<string, Source[]>): Problem[] {
  const details = { field: 'spec.targetRefs' }
  return targetsOf(object).flatMap((target) => {
    const sources = found.get(target)
    if (!sources)
      return tunnelProblem('TargetNotFound', object, `${target} does not exist, or does not use the tunnel`, details)
    const hasHosts = sources.some(({ claims }) => claims.length > 0)
    return hasHosts ? [] : tunnelProblem('NoHostnames', object, `${target} has no host on the tunnel`, details)
  })
}

/** A host goes to the oldest object that names it, and only then to one that reaches it through a wildcard. */
function settle(objects: CloudflareAccess[], sources: Source[]) {
  const byName = groupBy(sources, ({ object }) => refName(refTo(object)))
  const wishes = objects.toSorted(oldestFirst).map((object) => {
    const targets = targetsOf(object).flatMap((target) => byName.get(target) ?? [])
    const reach = unique(targets.flatMap((source) => reachOf(source, sources)))
    return { object, named: unique(targets.flatMap(claimedBy)), reach }
  })
  const winners = new Map<string, CloudflareAccess>()
  for (const kind of ['named', 'reach'] as const)
    for (const wish of wishes) for (const host of wish[kind]) if (!winners.has(host)) winners.set(host, wish.object)

  return wishes.map(({ object, named, reach }) => {
    const lost = named.flatMap((host) => {
      const winner = winners.get(host) as CloudflareAccess
      const message = `${host} is protected by the older ${refName(refTo(winner))}, whose policies apply`
      return winner === object ? [] : tunnelProblem('AccessConflict', object, message, { hosts: [host] })
    })
    const hosts = reach.filter((host) => winners.get(host) === object)
    return { object, reach, hosts, problems: [...lost, ...missingTargets(object, byName)] }
  })
}

export function applicationsFor(
  objects: CloudflareAccess[],
  sources: Source[],
  { records, now }: Pick<View, 'records' | 'now'>,
  { tunnelName, access }: Settings,
): Application[] {
  const recorded = records.ofType(APPLICATION)
  if (objects.length + recorded.length === 0) return []
  const reliant = relying(records)
  const relyingOn = (id: string) => (reliant.get(id) ?? []).map(({ host }) => host)
  const coveredBy = new Map(
    recorded.flatMap(({ name, outputs }) => (outputs.hostnames ?? []).map((host) => [host, name])),
  )
  const teamName = access?.teamName ?? ''

  const present = settle(
    objects.filter((object) => !isTerminating(object)),
    sources,
  ).map((wish): Application => {
    const { object, hosts } = wish
    const name = placeOf(object.metadata)
    const id = idOf({ type: APPLICATION, name })
    const { spec: written, problems: invalid } = parseAccess(object)
    const known = { ...wish, id, name, teamName, problems: [...invalid, ...wish.problems], coming: [] }
    // Cloudflare lets a host be in one application, and a host leaves one only after its route has.
    const free = hosts.filter((host) => (coveredBy.get(host) ?? name) === name)
    if (free.length === 0) return known
    const resource = { type: APPLICATION, name, owner: refTo(object), removal: 'delete', notes: { teamName } } as const
    if (!written) return { ...known, resource: kept(resource) }

    const hostnames = unique([...free, ...relyingOn(id).filter((host) => coveredBy.get(host) === name)]).sort()
    const { policies, sessionDuration, allowedIdentityProviders, autoRedirectToIdentity } = written
    const options = { policies, sessionDuration, allowedIdentityProviders, autoRedirectToIdentity }
    const standing = hostnames.filter((host) => records.get(dnsId(host))?.standbyFor)
    const heldElsewhere = standing.length > 0 ? standing : undefined
    const spec = { name: applicationName(tunnelName, name), hostnames, ...options, heldElsewhere }
    const record = records.get(id)
    const hasFailed = record?.failure?.specHash === digest(spec)
    return {
      ...known,
      resource: { ...resource, hosts: hostnames, spec: isResting(record, spec, now) ? KEEP : spec },
      coming: hasFailed ? [] : free,
    }
  })

  // Only a deletion that we see ends a protection. A half-done restore, or an edit of the settings, does not.
  const seen = new Set(objects.map(({ metadata }) => placeOf(metadata)))
  const published = new Set(sources.flatMap(claimedBy))
  const taken = new Set(present.flatMap(({ hosts }) => hosts))
  const vanished = recorded
    .filter((record) => !seen.has(record.name) && isLive(record))
    .flatMap((record): Application[] => {
      const [id, { name, notes }] = [idOf({ type: APPLICATION, name: record.name }), record]
      const hosts = relyingOn(id).filter((host) => published.has(host) && !taken.has(host))
      const known = { id, name, teamName: teamName || (notes?.teamName as string), coming: [], problems: [] }
      return hosts.length > 0 ? [{ ...known, hosts, reach: hosts, resource: kept(record) }] : []
    })
  return [...present, ...vanished]
}
