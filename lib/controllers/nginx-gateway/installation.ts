import { z } from 'zod'
import { fragment } from '../../config/values.ts'
import { apiVersionOf, type Installation } from '../../contract/index.ts'
import { allow, READ, WRITE } from '../../kube/access.ts'
import { CRD, SECRET } from '../../kube/kinds.ts'
import { crdFor } from '../../manifests/crd.ts'
import { classSpec, gatewaySpec, grantSpec } from '../../routes/gateway-api/gateway-schema.ts'
import { GATEWAY, GATEWAY_CLASS, HTTP_ROUTE, REFERENCE_GRANT } from '../../routes/gateway-api/kinds.ts'
import { routeSpec } from '../../routes/gateway-api/route-schema.ts'
import { reloadRights } from './children/rights.ts'
import { NGINX_PROXY, UNSUPPORTED_KINDS } from './kinds.ts'
import { proxySpec } from './proxy-schema.ts'
import { CHILDREN, SOURCES } from './routing.ts'
import type { Settings } from './settings.ts'
import { CLASS_CRD } from './status/classes.ts'

/** The API server takes a CRD in a group of the Kubernetes project only with this. */
const annotations = { 'api-approved.kubernetes.io': 'unapproved, a compatible subset of the Gateway API' }

const column = (name: string, jsonPath: string, type = 'string') => ({ name, type, jsonPath })
const condition = (type: string) => column(type, `.status.conditions[?(@.type=="${type}")].status`)
const AGE = column('Age', '.metadata.creationTimestamp', 'date')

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

const gatewayApi = (): object[] => [
  crdFor(GATEWAY_CLASS, {
    fields: { spec: classSpec, status: pending('Accepted') },
    columns: [column('Controller', '.spec.controllerName'), condition('Accepted'), AGE],
    slips: PARAMETERS_SLIPS,
    ...{ shortNames: ['gc'], alsoServes: ['v1beta1'], annotations },
  }),
  crdFor(GATEWAY, {
    fields: { spec: gatewaySpec, status: pending('Accepted', 'Programmed') },
    columns: [
      column('Class', '.spec.gatewayClassName'),
      column('Address', '.status.addresses[*].value'),
      condition('Programmed'),
      AGE,
    ],
    slips: {
      ...PARAMETERS_SLIPS,
      hostname: ['hostnames', 'hostName', 'host'],
      allowedRoutes: ['allowedRoute', 'allowRoutes'],
      matchLabels: ['matchLabel'],
      matchExpressions: ['matchExpression'],
    },
    ...{ shortNames: ['gtw'], alsoServes: ['v1beta1'], annotations },
  }),
  crdFor(HTTP_ROUTE, {
    fields: { spec: routeSpec, status: fragment.optional() },
    columns: [column('Hostnames', '.spec.hostnames'), AGE],
    slips: {
      hostnames: ['hostname', 'hostNames', 'hosts', 'host'],
      sectionName: ['sectionname', 'section'],
      matches: ['match'],
      headers: ['header'],
      queryParams: ['queryParam'],
      method: ['methods'],
      filters: ['filter'],
    },
    ...{ alsoServes: ['v1beta1'], annotations },
  }),
  crdFor(REFERENCE_GRANT, {
    fields: { spec: grantSpec },
    slips: { name: ['names'] },
    ...{ statusSubresource: false, shortNames: ['refgrant'], alsoServes: ['v1'], annotations },
  }),
]

const nginxProxy = (): object =>
  crdFor(NGINX_PROXY, {
    fields: { spec: proxySpec },
    slips: { loadBalancerSourceRanges: ['loadBalancerSourceRange'] },
    statusSubresource: false,
  })

export function installation(settings: Settings): Installation {
  const { crds, gatewayClass, controllerName } = settings
  return {
    optional: reloadRights(settings),
    objects: [
      ...(crds.gatewayApi ? gatewayApi() : []),
      ...(crds.nginxProxy ? [nginxProxy()] : []),
      {
        apiVersion: apiVersionOf(GATEWAY_CLASS),
        kind: GATEWAY_CLASS.kind,
        metadata: { name: gatewayClass },
        spec: { controllerName },
      },
    ],
    // A Gateway can be in any namespace, and its objects are beside it.
    clusterRules: [
      ...SOURCES.map((kind) => allow(READ, kind)),
      ...[GATEWAY_CLASS, GATEWAY, HTTP_ROUTE].map((kind) => allow(['patch'], kind, { subresource: 'status' })),
      ...CHILDREN.map((kind) => allow([...(kind === SECRET ? ['get'] : READ), ...WRITE], kind)),
      allow(['get'], CRD, { names: [CLASS_CRD] }),
      ...UNSUPPORTED_KINDS.map((kind) => allow(['list'], kind)),
    ],
  }
}
