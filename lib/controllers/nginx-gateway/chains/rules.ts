import { causeFrom, linkUnless, placeOf, type Link, type Problem } from '../../../contract/index.ts'
import { backendLink, noReadyEndpoint } from '../../../routes/backend-probe.ts'
import type { ServiceRef } from '../../../routes/gateway-api/route-schema.ts'
import type { BackendRef, RouteRule } from '../../../routes/model.ts'
import type { Reached } from '../backends.ts'

type Upstreams = Map<ServiceRef, Reached>

function linkOf({ source }: RouteRule, ref: BackendRef, upstreams: Upstreams): Link {
  const service = { namespace: ref.namespace || (source.metadata.namespace ?? ''), name: ref.name }
  const link = backendLink({ ...service, port: ref.port ?? 0 })
  const upstream = upstreams.get(ref)
  if (!upstream || 'servers' in upstream) return link
  const cause = upstream.problem ? causeFrom(upstream.problem) : noReadyEndpoint(placeOf(service))
  return { ...link, state: 'failing', cause, probe: undefined }
}

/** A link for each thing that would make the rule answer 500 or 503. */
export function ruleLinks(rule: RouteRule, upstreams: Upstreams, extensions: Problem[]): Link[] {
  const { field, filters, backends } = rule
  const extension = extensions.find((problem) => problem.field === `${field}.filters`)
  if (extension) return [linkUnless({ stage: 'policy', label: 'Filter', name: field }, extension)]
  const redirects = (own: RouteRule['filters'] = []) => own.some(({ type }) => type === 'RequestRedirect')
  if (redirects(filters)) return []
  const used = backends.filter(({ weight }) => weight > 0)
  if (used.length > 0) return used.filter((ref) => !redirects(ref.filters)).map((ref) => linkOf(rule, ref, upstreams))
  const message = `${field} has neither a backend nor a redirect, so it answers 500`
  const cause = { code: 'RuleWithoutBackend', message, fix: `Give ${field} a backend with a weight above 0` }
  return [linkUnless({ stage: 'backend', label: 'Service', name: field }, cause)]
}
