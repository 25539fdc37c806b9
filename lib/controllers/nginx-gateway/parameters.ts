import { placeOf, type KubeObject, type Problem, type Reader } from '../../contract/index.ts'
import { classSpec, type GatewayClass, type ParametersRef } from '../../routes/gateway-api/gateway-schema.ts'
import { messageAbout, unknownFields } from '../../routes/gateway-api/problems.ts'
import { fieldOf, readSpec, type Unread } from '../../routes/gateway-api/spec.ts'
import { isPlainObject } from '../../support/hash.ts'
import { guarded, type Allowed } from './guard.ts'
import { NGINX_PROXY } from './kinds.ts'
import { gatewayProblem } from './problems.ts'
import { proxySpec, SERVER_TOKENS, type ProxySpec } from './proxy-schema.ts'

/** What one NginxProxy asks for. */
export interface Layer {
  /** Absent when nothing is referred to. */
  object?: Unread
  proxy: ProxySpec
  /** The fields that are set and not honoured. */
  ignored: string[]
}

/** A Gateway's NginxProxy over its class's. */
export interface Parameters {
  proxy: ProxySpec
  ofClass: ProxySpec
  own?: Unread
  /** What the guard left of the Gateway's own. */
  granted: ProxySpec
  ignored: string[]
  refusals: string[]
}

const NOTHING: Layer = { proxy: {}, ignored: [] }

/** An unknown field anywhere else may have been meant to keep the Service private. */
const HARMLESS = /^spec\.(logging|kubernetes\.(deployment|daemonSet))\.(?!service$)/

/** A problem is reported on `referrer`. */
export function parseLayer(object: Unread, referrer: KubeObject): Layer | Problem {
  const which = `NginxProxy ${placeOf(object.metadata)}`
  const reading = readSpec(proxySpec, object)
  const invalid = (why: string, field: string) =>
    gatewayProblem(
      'ParametersRefInvalid',
      referrer,
      `${which} is invalid: ${why}`,
      referrer === object ? { field } : {},
    )
  if (reading.error !== undefined) return invalid(reading.error, reading.field)
  const grave = reading.unknown.find(({ field }) => !HARMLESS.test(field))
  if (grave) return invalid(messageAbout(reading.unknown), grave.field)
  // With unknown fields the reading is a guess, and only what was written may be applied.
  const proxy = reading.unknown.length > 0 ? proxySpec.safeParse(object.spec).data : reading.spec
  if (!proxy) return invalid(messageAbout(reading.unknown), 'spec')

  const logging = fieldOf(object, 'logging')
  // The official CRD fills this in by itself.
  const defaulted = isPlainObject(logging) && logging.agentLevel === 'info' ? 'spec.logging.agentLevel' : undefined
  const ignored = reading.ignored.filter((path) => path !== defaulted)
  if (!SERVER_TOKENS.includes(reading.spec.serverTokens ?? 'off')) ignored.push('spec.serverTokens')
  const unknown = reading.unknown.map(
    ({ field, meant }) => `${field} of ${which} (not a known field${meant ? `: did you mean "${meant}"?` : ''})`,
  )
  return { object, proxy, ignored: [...ignored.map((path) => `${path} of ${which}`), ...unknown] }
}

async function readLayer(kube: Reader, referrer: KubeObject, ref: ParametersRef | undefined): Promise<Layer | Problem> {
  if (!ref) return NOTHING
  const invalid = (message: string) => gatewayProblem('ParametersRefInvalid', referrer, message)
  if (ref.group !== NGINX_PROXY.group || ref.kind !== NGINX_PROXY.kind)
    return invalid(`parametersRef must name a NginxProxy of ${NGINX_PROXY.group}, not a ${ref.kind} of ${ref.group}`)
  if (!ref.namespace) return invalid('parametersRef needs a namespace')
  const object = await kube.get<Unread>(NGINX_PROXY, ref.namespace, ref.name)
  if (object) return parseLayer(object, referrer)
  return gatewayProblem('ParametersRefNotFound', referrer, `NginxProxy ${placeOf(ref)} does not exist`)
}

export async function classLayer(kube: Reader, gatewayClass: GatewayClass): Promise<Layer | Problem> {
  const reading = readSpec(classSpec, gatewayClass)
  if (reading.error !== undefined)
    return gatewayProblem('ParametersRefInvalid', gatewayClass, reading.error, { field: reading.field })
  return unknownFields(gatewayClass, reading.unknown) ?? readLayer(kube, gatewayClass, reading.spec.parametersRef)
}

/** Objects merge by key; other values replace. An empty list says nothing, except that no address is trusted. */
function overlay(base: unknown, over: unknown, field = ''): unknown {
  if (over === undefined || (Array.isArray(over) && over.length === 0 && field !== 'trustedAddresses')) return base
  if (!isPlainObject(base) || !isPlainObject(over)) return over
  const merged = Object.entries(over).map(([name, value]) => [name, overlay(base[name], value, name)])
  return { ...base, ...Object.fromEntries(merged) }
}

export function mergeProxies(ofClass: ProxySpec, own: ProxySpec): ProxySpec {
  const kubernetes = { ...ofClass.kubernetes }
  if (own.kubernetes?.deployment) delete kubernetes.daemonSet
  if (own.kubernetes?.daemonSet) delete kubernetes.deployment
  return overlay({ ...ofClass, kubernetes }, own) as ProxySpec
}

/** Neither side is skipped when it is invalid: the defaults could turn an internal Service into a public one. */
export async function readParameters(
  kube: Reader,
  gatewayClass: GatewayClass,
  { gateway, ref }: { gateway: KubeObject; ref?: ParametersRef },
  settings: Allowed,
): Promise<Parameters | Problem> {
  const { namespace = '' } = gateway.metadata
  const ofClass = await classLayer(kube, gatewayClass)
  if ('code' in ofClass)
    return gatewayProblem('InvalidParameters', gateway, `In the GatewayClass, ${ofClass.message}`, {
      missing: ofClass.missing,
    })
  const named = await readLayer(kube, gateway, ref && { ...ref, namespace })
  if ('code' in named) return { ...named, reason: 'InvalidParameters', field: 'spec.infrastructure.parametersRef' }

  const own = named.object?.metadata.uid === ofClass.object?.metadata.uid ? NOTHING : named
  const { proxy, refusals } = guarded(own.proxy, ofClass.proxy, namespace, settings)
  const ignored = [...ofClass.ignored, ...own.ignored]
  return {
    proxy: mergeProxies(ofClass.proxy, proxy),
    ofClass: ofClass.proxy,
    own: own.object,
    granted: proxy,
    ignored,
    refusals,
  }
}
