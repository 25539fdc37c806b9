import { isTransient, type Problem, type Records, type Report } from '../../../contract/index.ts'
import {
  AMBIGUOUS_POLICY,
  applicationType,
  HOST_TAKEN,
  POLICY_NOT_FOUND,
} from '../../../providers/cloudflare/application-driver.ts'
import { isOpen } from '../../../providers/cloudflare/route-driver.ts'
import { CLOUDFLARE_ACCESS, type CloudflareAccess } from '../../../routes/access.ts'
import { causeOf, verdict } from '../../../routes/gateway-api/conditions.ts'
import { objectsIn } from '../../../routes/gateway-api/spec.ts'
import { conditions } from '../../../support/conditions.ts'
import { widerThan } from '../../../support/names.ts'
import { routeId } from '../hosts.ts'
import { tunnelProblem } from '../problems.ts'
import type { Application } from './applications.ts'
import { audienceFor } from './guards.ts'

const ABOUT_REFERENCES = ['TargetNotFound', 'NoHostnames', 'PolicyUnresolved']

function failureOf({ id }: Application, object: CloudflareAccess, records: Records): Problem[] {
  const { failure, hosts } = records.get(id) ?? {}
  if (!failure) return []
  const { reason, message } = failure
  if ([POLICY_NOT_FOUND, AMBIGUOUS_POLICY].includes(reason))
    return [tunnelProblem('PolicyUnresolved', object, message, { reason, hosts, field: 'spec.policies' })]
  const fixes: Record<string, string> = applicationType.fixes
  if (HOST_TAKEN.includes(reason))
    return [{ ...tunnelProblem('AccessConflict', object, message, { hosts }), fix: fixes[reason] }]
  return [
    tunnelProblem('CloudflareSyncFailed', object, message, {
      hosts,
      reason: 'CloudflareError',
      transient: isTransient(failure),
    }),
  ]
}

function overruling({ id, hosts }: Application, object: CloudflareAccess, records: Records): Problem[] {
  const cluster = records.get(id)?.outputs.overruledBy
  if (!cluster) return []
  const message = `It shares its application with the cluster ${cluster}, whose policies and settings differ and apply`
  return [tunnelProblem('AccessOverruled', object, message, { hosts })]
}

/** Whether the rule that takes the host's requests, its own or a Gateway's wildcard, lets them in unchecked. */
function isExposed(host: string, records: Records): boolean {
  const own = records.get(routeId(host))
  if (own?.origin) return isOpen(own)
  const wider = widerThan(host)
    .map((wildcard) => records.get(routeId(wildcard)))
    .find((record) => record?.origin)
  return !!wider?.notes?.gateways && isOpen(wider)
}

/** A Gateway serves a protected route on the word of this list, so a host is in it only once there is no way around. */
function enforcedBy(application: Application, records: Records): string[] {
  const exposed = application.reach.filter((host) => isExposed(host, records))
  const unsafe = new Set(exposed.flatMap((host) => [host, ...widerThan(host)]))
  return application.hosts.filter((host) => audienceFor(host, application, records) && !unsafe.has(host)).sort()
}

export function reportOnAccess(application: Application, records: Records, now: number): Report[] {
  const { object, id, resource, hosts } = application
  if (!object) return []
  const problems = [...application.problems, ...(resource ? failureOf(application, object, records) : [])]
  const unresolved = problems.filter(({ code }) => ABOUT_REFERENCES.includes(code))
  const refused = problems.filter((problem) => !unresolved.includes(problem))
  const hostnames = enforcedBy(application, records)
  const awaited = hosts.filter((host) => !hostnames.includes(host))
  const message = awaited.length > 0 ? `Not protected yet: ${awaited.join(', ')}` : 'It protects no host'
  const waiting = awaited.length > 0 || hosts.length === 0 ? { reason: 'Pending', message } : undefined
  const verdicts = [
    verdict('Accepted', 'Its hosts are protected', causeOf(refused) ?? waiting),
    verdict('ResolvedRefs', 'Every reference is resolved', causeOf(unresolved)),
  ]
  const { id: applicationID = null, aud = null } = records.get(id)?.outputs ?? {}
  const status = {
    ...{ applicationID, aud, hostnames: hostnames.length > 0 ? hostnames : null },
    conditions: conditions(verdicts, objectsIn(object.status?.conditions), object, now),
  }
  return [
    { kind: CLOUDFLARE_ACCESS, object, status, problems: [...problems, ...overruling(application, object, records)] },
  ]
}
