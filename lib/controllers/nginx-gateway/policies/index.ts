import {
  placeOf,
  type Kind,
  type KubeObject,
  type Reader,
  type Report,
  type Resource,
} from '../../../contract/index.ts'
import { BACKEND_TLS, BackendTlsPolicies } from '../../../routes/gateway-api/backend-tls.ts'
import type { OptionalKinds } from '../../../routes/gateway-api/optional-kinds.ts'
import { Policies, type PolicyObject, type PolicyType } from '../../../routes/gateway-api/policies.ts'
import type { Reporting } from '../../../routes/gateway-api/route-status.ts'
import { all } from '../../../support/batches.ts'
import { unique } from '../../../support/collections.ts'
import { AUTHENTICATION_FILTER } from '../kinds.ts'
import type { Tuning } from '../nginx/rules.ts'
import { AuthenticationFilters } from './authentication.ts'
import { clientValues, limiting, proxyValues, upstreamOptions } from './directives.ts'
import { CLIENT_SETTINGS, GUARDS, PROXY_SETTINGS, RATE_LIMIT, UPSTREAM_SETTINGS } from './schemas.ts'

export const POLICY_TYPES: PolicyType[] = [
  BACKEND_TLS,
  CLIENT_SETTINGS,
  PROXY_SETTINGS,
  RATE_LIMIT,
  UPSTREAM_SETTINGS,
  ...GUARDS,
]

/** The policies and filters that concern one Gateway, its routes and their backends. */
export async function readPolicies(kube: Reader, optional: OptionalKinds, gateway: KubeObject) {
  const read = async <Spec>(type: PolicyType<Spec>) => new Policies(type, await optional.list<PolicyObject>(type.kind))
  const [backendTls, client, proxy, limits, upstreams, guards] = await all([
    BackendTlsPolicies.read(kube, optional),
    read(CLIENT_SETTINGS),
    read(PROXY_SETTINGS),
    read(RATE_LIMIT),
    read(UPSTREAM_SETTINGS),
    all(GUARDS.map(read)),
  ])
  const filters = new AuthenticationFilters(kube, optional)
  const each: Policies<unknown>[] = [
    client,
    proxy,
    limits,
    upstreams,
    ...guards,
    ...(backendTls.skipped ? [] : [backendTls.policies]),
  ]

  function tuningOf(route?: KubeObject): Tuning {
    const on = <Spec>(policies: Policies<Spec>) =>
      unique([...policies.on(gateway), ...(route ? policies.on(route) : [])])
    return { values: { ...clientValues(on(client)), ...proxyValues(on(proxy)) }, limits: limiting(on(limits)) }
  }

  /** Names a policy that would guard the route, and that is not supported. */
  function guardOf(route?: KubeObject): string | undefined {
    const [first] = guards.flatMap((policies) => [gateway, route ?? []].flat().flatMap((it) => policies.naming(it)))
    return first && `${first.policy.object.kind} ${placeOf(first.policy.object.metadata)}`
  }

  // The Gateway's own get their status even while it has no route.
  tuningOf()
  guardOf()
  const report = (kind: Kind, object: KubeObject, problems: Report['problems']): Report[] =>
    problems?.length ? [{ kind, object, problems }] : []
  return {
    ...{ backendTls, filters, tuningOf, guardOf },
    upstreamOf: (service: KubeObject) => upstreamOptions(upstreams.on(service)),
    statuses: (reporting: Reporting): Resource[] => [...each, filters].flatMap((it) => it.statuses(reporting)),
    reports: (): Report[] => [
      ...each.flatMap(({ type, met }) =>
        [...met].flatMap(({ object, refusal }) => report(type.kind, object, refusal && [refusal])),
      ),
      ...[...filters.met].flatMap(([object, problem]) => report(AUTHENTICATION_FILTER, object, problem && [problem])),
    ],
  }
}

export type GatewayPolicies = Awaited<ReturnType<typeof readPolicies>>
