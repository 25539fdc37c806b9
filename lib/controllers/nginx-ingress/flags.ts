import { placeOf } from '../../contract/index.ts'
import { MGMT_ANNOTATION, type Instance, type Spec } from './crd.ts'
import { isBefore } from './image.ts'

/** `true` is a bare flag. False, empty and zero values are left out, so a flag is switched off with `'false'`. */
type Flags = Record<string, string | number | boolean | null | undefined>

const LOG_LEVELS = [undefined, 'info', 'debug', 'trace']
const READY_PORT = 8081

export const statusPort = ({ nginxStatus }: Spec): number | undefined =>
  nginxStatus?.enable === false ? undefined : (nginxStatus?.port ?? 8080)

export const metricsPort = ({ prometheus }: Spec): number | undefined =>
  prometheus?.enable ? (prometheus.port ?? 9113) : undefined

/** The readiness endpoint has no field of its own, so it makes way for those that do. Absent before 1.8. */
export function readyPort(spec: Spec): number | undefined {
  if (isBefore(spec, 1, 8)) return undefined
  let port = READY_PORT
  while (port === statusPort(spec) || port === metricsPort(spec)) port++
  return port
}

export const needsMgmtConfigMap = (spec: Spec): boolean => !!spec.nginxPlus && !isBefore(spec, 4)

function plusFlags({ object, spec }: Instance): Flags {
  const { appProtect, appProtectDos: dos } = spec
  return {
    'nginx-plus': true,
    'mgmt-configmap': needsMgmtConfigMap(spec) && object.metadata.annotations?.[MGMT_ANNOTATION],
    'enable-app-protect': appProtect?.enable,
    ...(dos?.enable && {
      'enable-app-protect-dos': true,
      'app-protect-dos-debug': dos.debug,
      'app-protect-dos-max-daemons': dos.maxDaemons,
      'app-protect-dos-max-workers': dos.maxWorkers,
      'app-protect-dos-memory': dos.memory,
    }),
  }
}

function statusFlags({ nginxStatus: status }: Spec): Flags {
  if (!status) return {}
  if (!status.enable) return { 'nginx-status': 'false' }
  return { 'nginx-status': true, 'nginx-status-port': status.port, 'nginx-status-allow-cidrs': status.allowCidrs }
}

function reportFlags({ object, spec: { reportIngressStatus: report, serviceType } }: Instance): Flags {
  if (!report?.enable) return {}
  const service = report.externalService || (serviceType === 'LoadBalancer' && object.metadata.name)
  return { 'report-ingress-status': true, 'external-service': service, ingresslink: !service && report.ingressLink }
}

function metricsFlags({ prometheus, enableLatencyMetrics }: Spec): Flags {
  if (!prometheus?.enable) return {}
  return {
    'enable-prometheus-metrics': true,
    'prometheus-metrics-listen-port': prometheus.port,
    'enable-latency-metrics': enableLatencyMetrics,
    'prometheus-tls-secret': prometheus.secret,
  }
}

function customResourceFlags(spec: Spec): Flags {
  if (spec.enableCRDs === false) return { 'enable-custom-resources': 'false' }
  return {
    'enable-tls-passthrough': spec.enableTLSPassthrough,
    'global-configuration': spec.globalConfiguration,
    'enable-snippets': spec.enableSnippets,
    'enable-preview-policies': isBefore(spec, 3, 4) && spec.enablePreviewPolicies,
  }
}

/** The container's arguments, in the operator's order. The image exits on a flag that its version does not know. */
export function argumentsFor(instance: Instance): string[] {
  const { object, spec } = instance
  const { healthStatus, logLevel = 0 } = spec
  const flags: Flags = {
    'nginx-configmaps': placeOf(object.metadata),
    'default-server-tls-secret': spec.defaultSecret || placeOf(object.metadata),
    ...(spec.nginxPlus && plusFlags(instance)),
    'ingress-class': spec.ingressClass,
    'use-ingress-class-only': isBefore(spec, 2) && spec.useIngressClassOnly,
    'watch-namespace': spec.watchNamespace,
    ...(healthStatus?.enable && { 'health-status': true, 'health-status-uri': healthStatus.uri }),
    'nginx-debug': spec.nginxDebug,
    ...(isBefore(spec, 4) ? { v: logLevel } : { 'log-level': LOG_LEVELS[logLevel] }),
    ...statusFlags(spec),
    ...reportFlags(instance),
    ...(spec.enableLeaderElection === false
      ? { 'enable-leader-election': 'false' }
      : { 'leader-election-lock-name': `${object.metadata.name}-lock` }),
    'wildcard-tls-secret': spec.wildcardTLS,
    ...metricsFlags(spec),
    ...customResourceFlags(spec),
    'nginx-reload-timeout': spec.nginxReloadTimeout,
    'ready-status-port': readyPort(spec) !== READY_PORT && readyPort(spec),
  }
  return Object.entries(flags)
    .filter(([, value]) => value)
    .map(([name, value]) => (value === true ? `-${name}` : `-${name}=${literal(String(value))}`))
}

/** The kubelet expands `$(NAME)` in arguments, and reads `$$` as `$`. */
const literal = (text: string): string => text.replaceAll('$', () => '$$')

/** Fields that are set and have no effect, each with the reason. */
export function ignoredFields(spec: Spec): string[] {
  const { nginxPlus, image } = spec
  const withoutCrds = spec.enableCRDs === false && 'custom resources are off'
  const removedIn = (major: number, minor: number) =>
    !isBefore(spec, major, minor) && `its flag was removed in ${major}.${minor}, and the image is ${image.tag}`
  const reasons: Flags = {
    appProtect: spec.appProtect?.enable && !nginxPlus && 'it needs nginxPlus',
    appProtectDos: spec.appProtectDos?.enable && !nginxPlus && 'it needs nginxPlus',
    useIngressClassOnly: spec.useIngressClassOnly && removedIn(2, 0),
    enableLatencyMetrics: spec.enableLatencyMetrics && !spec.prometheus?.enable && 'it needs prometheus.enable',
    enableTLSPassthrough: spec.enableTLSPassthrough && withoutCrds,
    globalConfiguration: spec.globalConfiguration && withoutCrds,
    enableSnippets: spec.enableSnippets && withoutCrds,
    enablePreviewPolicies: spec.enablePreviewPolicies && (withoutCrds || removedIn(3, 4)),
  }
  return Object.entries(reasons).flatMap(([field, why]) => (why ? [`spec.${field} is ignored: ${String(why)}`] : []))
}
