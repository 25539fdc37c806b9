// Compact CRDs for a cluster that lacks the official ones. They have the same names and fields.
import { z } from 'zod'
import { fragment } from '../../config/values.ts'
import type { Kind } from '../../contract/index.ts'
import { crdFor } from '../../manifests/crd.ts'
import { BACKEND_TLS } from '../../routes/gateway-api/backend-tls.ts'
import { classSpec, gatewaySpec, grantSpec, listenerSetSpec } from '../../routes/gateway-api/gateway-schema.ts'
import {
  GATEWAY,
  GATEWAY_CLASS,
  GRPC_ROUTE,
  HTTP_ROUTE,
  LISTENER_SET,
  REFERENCE_GRANT,
  TCP_ROUTE,
  TLS_ROUTE,
  UDP_ROUTE,
} from '../../routes/gateway-api/kinds.ts'
import { grpcRouteSpec, routeSpec, streamRouteSpec, tlsRouteSpec } from '../../routes/gateway-api/route-schema.ts'
import { AGE, column, conditionColumn } from '../../support/columns.ts'
import { AUTHENTICATION_FILTER, NGINX_PROXY } from './kinds.ts'
import {
  authenticationSpec,
  CLIENT_SETTINGS,
  PROXY_SETTINGS,
  RATE_LIMIT,
  UPSTREAM_SETTINGS,
} from './policies/schemas.ts'
import { proxySpec } from './proxy-schema.ts'

/** The API server takes a CRD in a group of the Kubernetes project only with this. */
const annotations = { 'api-approved.kubernetes.io': 'unapproved, a compatible subset of the Gateway API' }

function pending(...types: string[]) {
  const waiting = {
    status: 'Unknown',
    reason: 'Pending',
    message: 'Not seen yet',
    lastTransitionTime: '1970-01-01T00:00:00Z',
  }
  return z.looseObject({}).default({ conditions: types.map((type) => ({ type, ...waiting })) })
}

const PARAMETERS_SLIPS = { parametersRef: ['parameterRef', 'parametersRefs'] }

const LISTENER_SLIPS = {
  hostname: ['hostnames', 'hostName', 'host'],
  allowedRoutes: ['allowedRoute', 'allowRoutes'],
  matchLabels: ['matchLabel'],
  matchExpressions: ['matchExpression'],
}

const ROUTE_SLIPS = {
  hostnames: ['hostname', 'hostNames', 'hosts', 'host'],
  sectionName: ['sectionname', 'section'],
  matches: ['match'],
  headers: ['header'],
  queryParams: ['queryParam'],
  method: ['methods'],
  filters: ['filter'],
}

const TARGET_SLIPS = { targetRefs: ['targetRef'], targetRef: ['targetRefs'] }

const withStatus = (spec: z.ZodType) => ({ spec, status: fragment.optional() })

const route = (kind: Kind, spec: z.ZodObject, alsoServes?: string[]) =>
  crdFor(kind, {
    fields: withStatus(spec),
    columns: [...('hostnames' in spec.shape ? [column('Hostnames', '.spec.hostnames')] : []), AGE],
    ...{ slips: ROUTE_SLIPS, alsoServes, annotations },
  })

export const gatewayApiCrds = (): object[] => [
  crdFor(GATEWAY_CLASS, {
    fields: { spec: classSpec, status: pending('Accepted') },
    columns: [column('Controller', '.spec.controllerName'), conditionColumn('Accepted'), AGE],
    slips: PARAMETERS_SLIPS,
    ...{ shortNames: ['gc'], alsoServes: ['v1beta1'], annotations },
  }),
  crdFor(GATEWAY, {
    fields: { spec: gatewaySpec, status: pending('Accepted', 'Programmed') },
    columns: [
      column('Class', '.spec.gatewayClassName'),
      column('Address', '.status.addresses[*].value'),
      conditionColumn('Programmed'),
      AGE,
    ],
    slips: { ...PARAMETERS_SLIPS, ...LISTENER_SLIPS, frontend: ['frontEnd'], validation: ['validations'] },
    ...{ shortNames: ['gtw'], alsoServes: ['v1beta1'], annotations },
  }),
  crdFor(LISTENER_SET, {
    fields: { spec: listenerSetSpec, status: pending('Accepted', 'Programmed') },
    columns: [conditionColumn('Accepted'), conditionColumn('Programmed'), AGE],
    ...{ slips: LISTENER_SLIPS, shortNames: ['lset'], annotations },
  }),
  route(HTTP_ROUTE, routeSpec, ['v1beta1']),
  route(GRPC_ROUTE, grpcRouteSpec),
  route(TLS_ROUTE, tlsRouteSpec, ['v1alpha2', 'v1alpha3']),
  route(TCP_ROUTE, streamRouteSpec, ['v1alpha2']),
  route(UDP_ROUTE, streamRouteSpec, ['v1alpha2']),
  crdFor(BACKEND_TLS.kind, {
    fields: withStatus(BACKEND_TLS.schema),
    ...{ slips: TARGET_SLIPS, shortNames: ['btlspolicy'], alsoServes: ['v1alpha3'], annotations },
  }),
  crdFor(REFERENCE_GRANT, {
    fields: { spec: grantSpec },
    slips: { name: ['names'] },
    ...{ statusSubresource: false, shortNames: ['refgrant'], alsoServes: ['v1'], annotations },
  }),
]

export const fabricCrds = (): object[] => [
  crdFor(NGINX_PROXY, {
    fields: { spec: proxySpec },
    slips: { loadBalancerSourceRanges: ['loadBalancerSourceRange'] },
    statusSubresource: false,
  }),
  crdFor(AUTHENTICATION_FILTER, { fields: withStatus(authenticationSpec), shortNames: ['authfilter'] }),
  ...Object.entries({
    cspolicy: CLIENT_SETTINGS,
    pspolicy: PROXY_SETTINGS,
    rlpolicy: RATE_LIMIT,
    uspolicy: UPSTREAM_SETTINGS,
  }).map(([short, { kind, schema }]) =>
    crdFor(kind, { fields: withStatus(schema), slips: TARGET_SLIPS, shortNames: [short] }),
  ),
]
