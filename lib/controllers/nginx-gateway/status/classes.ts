import type { DesiredState, Problem, Reader, Report, View } from '../../../contract/index.ts'
import { CRD } from '../../../kube/kinds.ts'
import { besideOthers, unhonoured, verdict } from '../../../routes/gateway-api/conditions.ts'
import type { GatewayClass } from '../../../routes/gateway-api/gateway-schema.ts'
import { GATEWAY_CLASS, GROUP } from '../../../routes/gateway-api/kinds.ts'
import { fieldOf } from '../../../routes/gateway-api/spec.ts'
import { unsupportedFields } from '../../../routes/problems.ts'
import { all } from '../../../support/batches.ts'
import type { Verdict } from '../../../support/conditions.ts'
import { classLayer } from '../parameters.ts'
import { gatewayProblem } from '../problems.ts'
import type { Settings } from '../settings.ts'
import { supportedFeatures } from './features.ts'

export const CLASS_CRD = `${GATEWAY_CLASS.resource}.${GROUP}`

export const namesUs = (gatewayClass: GatewayClass, { controllerName }: Settings): boolean =>
  fieldOf(gatewayClass, 'controllerName') === controllerName

/** Our own CRDs name no release. */
async function versionProblem(kube: Reader, gatewayClass: GatewayClass): Promise<Problem | undefined> {
  const version = (await kube.get(CRD, undefined, CLASS_CRD))?.metadata.annotations?.[`${GROUP}/bundle-version`]
  if (version === undefined || /^v1\.[0-6]\./.test(version)) return undefined
  const message = `The Gateway API is ${version}; v1.0 to v1.6 are supported, others as far as they agree`
  return gatewayProblem('UnsupportedVersion', gatewayClass, message)
}

async function verdictsOn(kube: Reader, gatewayClass: GatewayClass): Promise<Verdict[]> {
  const [layer, version] = await all([classLayer(kube, gatewayClass), versionProblem(kube, gatewayClass)])
  const problem = 'code' in layer ? layer : undefined
  return [
    verdict('Accepted', 'The class is accepted', problem && { ...problem, reason: 'InvalidParameters' }),
    verdict('SupportedVersion', 'The installed Gateway API is supported', version),
    ...(fieldOf(gatewayClass, 'parametersRef') ? [verdict('ResolvedRefs', 'The NginxProxy is valid', problem)] : []),
    ...unhonoured(unsupportedFields(gatewayClass, 'ignored' in layer ? layer.ignored : [])),
  ]
}

async function reportClass({ kube, now }: View, object: GatewayClass, { gatewayClass }: Settings): Promise<Report> {
  const served = object.metadata.name === gatewayClass
  const message = `Only the class ${gatewayClass} is served, as the setting nginxGateway.gatewayClass says`
  const verdicts = served
    ? await verdictsOn(kube, object)
    : [verdict('Accepted', '', gatewayProblem('GatewayClassConflict', object, message))]
  const status = {
    conditions: besideOthers(verdicts, object.status?.conditions, object, now),
    supportedFeatures: served ? (await supportedFeatures(kube)).map((name) => ({ name })) : null,
  }
  return { kind: GATEWAY_CLASS, object, status }
}

export async function classesState(view: View, settings: Settings): Promise<DesiredState> {
  const classes = await view.kube.list<GatewayClass>(GATEWAY_CLASS)
  const ours = classes.filter((object) => namesUs(object, settings))
  const reports = await all(ours.map((object) => reportClass(view, object, settings)))
  return { resources: [], report: () => reports }
}
