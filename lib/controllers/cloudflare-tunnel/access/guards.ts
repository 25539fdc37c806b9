// Puts the hosts that need a login behind their application, and takes them offline while that is not possible.
import {
  causeFrom,
  idOf,
  KEEP,
  linkTo,
  pending,
  type Cause,
  type Link,
  type Problem,
  type Records,
  type Resource,
  type Step,
} from '../../../contract/index.ts'
import { applicationType } from '../../../providers/cloudflare/application-driver.ts'
import type { HostSpec } from '../../../providers/cloudflare/host-driver.ts'
import { CLOSED, isOpen, ROUTE, type RouteSpec } from '../../../providers/cloudflare/route-driver.ts'
import { ACCESS_IS_OFF, accessMissing, CLOUDFLARE_ACCESS, demandOf, type Obstacle } from '../../../routes/access.ts'
import { groupBy } from '../../../support/collections.ts'
import { widerThan } from '../../../support/names.ts'
import { writesOf } from '../../../support/upcoming.ts'
import { dnsId, routeId, type Publishing } from '../hosts.ts'
import { tunnelProblem } from '../problems.ts'
import type { Source } from '../source.ts'
import { claimedBy, reachOf, type Application } from './applications.ts'

export interface Guarded {
  resources: Resource[]
  upcoming: Step[]
  /** For the chain of each host that needs a login. */
  logins: Map<string, Login>
}

export interface Login {
  link: Link
  /** Whom this cluster asks to let in, for comparing it with another. */
  admission: string
}

/** A host that needs a login and has none yet must not pass for a public one. */
const UNRESOLVED = 'unresolved'

interface Surroundings extends Pick<Publishing, 'records' | 'tunnel'> {
  sources: Source[]
  applications: Application[]
  isOn: boolean
}

/** The `aud` of the application, if it was last seen to cover the host. */
export function audienceFor(host: string, { id }: Application, records: Records): string | undefined {
  const { state, outputs } = records.get(id) ?? {}
  return state === 'active' && outputs?.hostnames?.includes(host) ? outputs.aud : undefined
}

const demands = ({ object, gateway }: Source): boolean => !!(demandOf(object) ?? (gateway && demandOf(gateway)))

/** Why the host's application does not cover it, with what to do about that. */
function whyUncovered({ id, name, object, problems }: Application, records: Records): Obstacle {
  const invalid = problems.find(({ reason }) => reason === 'Invalid')
  if (invalid)
    return { why: `the ${CLOUDFLARE_ACCESS.kind} ${name} is invalid: ${invalid.message}`, fix: causeFrom(invalid).fix }
  if (!object) return { why: `the ${CLOUDFLARE_ACCESS.kind} ${name} is gone, and so is its application` }
  const record = records.get(id)
  const { cause } = linkTo(applicationType, name, record)
  if (!record?.failure || !cause) return { why: `the application of ${name} waits for another to release the host` }
  return { why: `the application of ${name} cannot be written: ${cause.message}`, fix: cause.fix }
}

/** The other clusters that want the host learn from its DNS resource which application this one needs. */
const withLogin = (dns: Resource, login: string): Resource =>
  dns.spec === KEEP ? dns : { ...dns, spec: { ...(dns.spec as HostSpec), login } }

type Standing = Pick<Link, 'state' | 'cause' | 'object' | 'type'>

class Guard {
  readonly upcoming: Step[] = []
  readonly logins = new Map<string, Login>()
  readonly #byHost: Map<string, { source: Source }[]>

  constructor(private readonly around: Surroundings) {
    const claimants = around.sources.flatMap((source) => claimedBy(source).map((host) => ({ host, source })))
    this.#byHost = groupBy(claimants, ({ host }) => host)
  }

  /** The route and the DNS pair of a host that needs a login. */
  resourcesFor(host: string, resources: Resource[], application: Application | undefined): Resource[] {
    const name = application?.name ?? host
    const { label } = applicationType.describe(name)
    const admission = (application && this.around.records.get(application.id)?.outputs.admission) ?? UNRESOLVED
    const show = (standing: Standing) =>
      this.logins.set(host, { link: { stage: 'policy', label, name, ...standing }, admission })
    const aud = application && audienceFor(host, application, this.around.records)
    if (aud) {
      show(this.#standingOf(host, application))
      return resources.map((it) => (it.type === ROUTE ? this.#behind(it, application, aud) : withLogin(it, name)))
    }
    if (application?.coming.includes(host)) {
      show({ state: 'waiting', cause: pending(`${label} ${name} does not cover ${host} yet`) })
      return this.#postponed(resources)
    }
    show({ state: 'failing', cause: this.#refuse(host, application) })
    return this.#offline(host, resources, !!application)
  }

  /** They stay as they are until the application has been tried, so that a public host gets its login with no gap. */
  #postponed(resources: Resource[]): Resource[] {
    const isWritten = (it: Resource) =>
      it.spec !== KEEP || (it.type === ROUTE && !!this.around.records.get(idOf(it))?.origin)
    // The check of the token changes every route, whatever its rules.
    const changed = resources
      .filter(isWritten)
      .map((it) => (it.type === ROUTE ? { ...it, spec: 'with the check' } : it))
    this.upcoming.push(...writesOf(changed, this.around.records, 'once its Access application covers it'))
    return resources.map((it) => ({ ...it, spec: KEEP }))
  }

  /** Tells every object that names the host why it is offline. */
  #refuse(host: string, application: Application | undefined): Cause {
    const { records, isOn } = this.around
    const untargeted = isOn ? { why: `no ${CLOUDFLARE_ACCESS.kind} targets it`, missing: true } : ACCESS_IS_OFF
    const obstacle = application ? whyUncovered(application, records) : untargeted
    const [problem] = this.#tell(host, ({ object }) => accessMissing(object, [host], obstacle)) as [Problem]
    for (const { source } of this.#byHost.get(host) ?? [])
      for (const claim of source.claims) if (claim.host === host) claim.serves = false
    return causeFrom(problem)
  }

  #tell(host: string, problemFor: (source: Source) => Problem): Problem[] {
    return (this.#byHost.get(host) ?? []).map(({ source }) => {
      const problem = problemFor(source)
      source.problems.push(problem)
      return problem
    })
  }

  /** An application that covers the host protects it, even if its latest edit was refused. */
  #standingOf(host: string, { id, name, object, problems }: Application): Standing {
    if (!object) {
      const gone = this.around.isOn
        ? `The ${CLOUDFLARE_ACCESS.kind} ${name} has vanished`
        : 'The setting cloudflare.access is missing'
      const message = `${gone}, so ${host} stays behind its Access application as that was`
      this.#tell(host, (source) => tunnelProblem('AccessVanished', source.object, message, { hosts: [host] }))
      return { state: 'ready' }
    }
    const record = this.around.records.get(id)
    const invalid = problems.find(({ reason }) => reason === 'Invalid')
    const cause = invalid ? causeFrom(invalid) : linkTo(applicationType, name, record).cause
    return { state: cause ? 'refused' : 'ready', cause, object: `${object.kind}/${name}`, type: applicationType.type }
  }

  #rewritten(route: Resource, spec: Omit<RouteSpec, 'tunnelId'>, needs: string[] = []): Resource {
    const { records, tunnel } = this.around
    return {
      ...route,
      spec: { tunnelId: tunnel.spec.tunnelId, ...spec },
      hosts: [route.name],
      notes: route.spec === KEEP ? (route.notes ?? records.get(routeId(route.name))?.notes) : route.notes,
      needs: [tunnel.resourceId, ...needs],
    }
  }

  /** Rules that can only be kept as they are get the check all the same. */
  #behind(route: Resource, { id, teamName }: Application, aud: string): Resource {
    const access = { teamName, aud }
    if (route.spec !== KEEP) return this.#rewritten(route, { ...(route.spec as RouteSpec), access }, [id])
    const record = this.around.records.get(routeId(route.name))
    return record?.origin && record.outputs.aud !== aud ? this.#rewritten(route, { access }, [id]) : route
  }

  /**
   * A removal can fail or be held, so an open route is first made to refuse everyone. That rule stays while the
   * protection is being mended, and wherever a wildcard would take the host's requests to the same Gateway.
   */
  #offline(host: string, resources: Resource[], isTargeted: boolean): Resource[] {
    const record = this.around.records.get(routeId(host))
    const gatewaysOf = (name: string) => (this.#byHost.get(name) ?? []).flatMap(({ source }) => source.gateway ?? [])
    const isUnderWildcard = widerThan(host)
      .flatMap(gatewaysOf)
      .some((gateway) => gatewaysOf(host).includes(gateway))
    if (!isUnderWildcard && !isOpen(record) && !(isTargeted && record?.origin)) return []
    // The other clusters must not keep the application for a closed route, nor take the host for a public one.
    const isInPlace = this.around.records.get(dnsId(host))?.state === 'active'
    const dns = (it: Resource) => (isInPlace ? withLogin(it, UNRESOLVED) : { ...it, spec: KEEP })
    return resources.map((it) => (it.type === ROUTE ? this.#rewritten(it, { rules: [CLOSED] }) : dns(it)))
  }
}

export function guarded(resources: Resource[], around: Surroundings): Guarded {
  const { sources, applications } = around
  const protectors = new Map(applications.flatMap((it) => it.hosts.map((host) => [host, it])))
  const demanded = new Set(sources.filter(demands).flatMap((source) => reachOf(source, sources)))
  if (protectors.size + demanded.size === 0) return { resources, upcoming: [], logins: new Map() }

  const guard = new Guard(around)
  const hosts = [...groupBy(resources, ({ name }) => name)].flatMap(([host, own]) =>
    protectors.has(host) || demanded.has(host) ? guard.resourcesFor(host, own, protectors.get(host)) : own,
  )
  return { resources: hosts, upcoming: guard.upcoming, logins: guard.logins }
}
