import { apiVersionOf, type Installation } from '../../contract/index.ts'
import { allow, READ, WRITE } from '../../kube/access.ts'
import { CRD, SECRET } from '../../kube/kinds.ts'
import { GATEWAY, GATEWAY_CLASS, HTTP_ROUTE } from '../../routes/gateway-api/kinds.ts'
import { mayReportOn } from '../../routes/gateway-api/optional-kinds.ts'
import { reloadRights } from './children/rights.ts'
import { fabricCrds, gatewayApiCrds } from './crds.ts'
import { GUARD_POLICIES, IGNORED_KINDS, OPTIONAL_KINDS } from './kinds.ts'
import { CHILDREN, SOURCES } from './routing.ts'
import type { Settings } from './settings.ts'
import { CLASS_CRD } from './status/classes.ts'

const FURTHER_KINDS = [...OPTIONAL_KINDS, ...GUARD_POLICIES]

const FURTHER_RIGHTS = {
  purpose: 'for ListenerSets, policies and routes other than HTTPRoutes',
  clusterRules: FURTHER_KINDS.flatMap((kind) => [allow(READ, kind), mayReportOn(kind)]),
}

export function installation(settings: Settings): Installation {
  const { crds, gatewayClass, controllerName } = settings
  return {
    crdSetting: 'crds',
    optionalKinds: OPTIONAL_KINDS,
    optional: [...reloadRights(settings), FURTHER_RIGHTS],
    objects: [
      ...(crds.gatewayApi ? gatewayApiCrds() : []),
      ...(crds.nginxProxy ? fabricCrds() : []),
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
      ...[GATEWAY_CLASS, GATEWAY, HTTP_ROUTE].map(mayReportOn),
      ...CHILDREN.map((kind) => allow([...(kind === SECRET ? ['get'] : READ), ...WRITE], kind)),
      allow(['get'], CRD, { names: [CLASS_CRD] }),
      ...[...FURTHER_KINDS, ...IGNORED_KINDS].map((kind) => allow(['list'], kind)),
    ],
  }
}
