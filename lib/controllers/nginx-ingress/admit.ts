import type { KubeEvent } from '../../contract/index.ts'
import { warning } from '../../support/conditions.ts'
import { isAllowedRepository } from '../../support/images.ts'
import { LABEL, LABELS, OBJECT_NAME } from '../../support/names.ts'
import { classOf, MGMT_ANNOTATION, secretsOf, specSchema, type Instance, type NginxIngressController } from './crd.ts'
import { metricsPort, needsMgmtConfigMap, statusPort } from './flags.ts'
import { imageOf, isWellFormed } from './image.ts'
import type { Settings } from './settings.ts'

const REFERENCE = new RegExp(`^${LABEL}/(?=.{1,253}$)${LABELS}$`)
const SERVICE_NAME = /^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/

export const isHonoured = ({ metadata }: NginxIngressController, { namespaces }: Settings): boolean =>
  namespaces.includes(metadata.namespace)

export const namespaceRefusal = ({ metadata }: NginxIngressController): KubeEvent =>
  warning(
    'NamespaceNotAllowed',
    `The namespace ${metadata.namespace} is not listed in the setting nginxIngress.namespaces. This resource would let an image read every Secret of the cluster`,
  )

function malformedReferences(instance: Instance): string[] {
  const { object, spec } = instance
  const references = [
    ...secretsOf(instance).map(([field, place]) => [`spec.${field}`, place]),
    ['spec.globalConfiguration', spec.enableCRDs === false ? undefined : spec.globalConfiguration],
    [`The annotation ${MGMT_ANNOTATION}`, object.metadata.annotations?.[MGMT_ANNOTATION]],
  ]
  return references.flatMap(([field = '', place]) =>
    place && !REFERENCE.test(place) ? [`${field} must be namespace/name, not ${JSON.stringify(place)}`] : [],
  )
}

/** What the API server would refuse halfway through, or the image would exit on. */
function problemsWith(instance: Instance): string[] {
  const { object, spec } = instance
  const port = metricsPort(spec)
  return [
    !SERVICE_NAME.test(object.metadata.name) &&
      'The name is also that of a Service, so it must start with a letter, have no dot and be at most 63 characters long',
    !isWellFormed(spec.image) && `spec.image does not make a repository and a tag: ${JSON.stringify(imageOf(spec))}`,
    !OBJECT_NAME.test(classOf(spec)) &&
      `spec.ingressClass cannot name an IngressClass: ${JSON.stringify(spec.ingressClass)}`,
    (spec.replicas ?? 0) < 0 && 'spec.replicas must not be negative',
    port !== undefined && port === statusPort(spec) && `spec.prometheus and spec.nginxStatus both use the port ${port}`,
    needsMgmtConfigMap(spec) &&
      !object.metadata.annotations?.[MGMT_ANNOTATION] &&
      `From 4.0, NGINX Plus does not start without -mgmt-configmap. Set the annotation ${MGMT_ANNOTATION} to the namespace/name of the ConfigMap that names the licence Secret`,
    ...malformedReferences(instance),
  ].filter((problem) => problem !== false)
}

/** Judges a resource by its own text and the settings. */
export function admit(object: NginxIngressController, settings: Settings): Instance | KubeEvent[] {
  const parsed = specSchema.safeParse(object.spec)
  if (!parsed.success) {
    return parsed.error.issues.map(({ path, message }) =>
      warning('InvalidSpec', `${['spec', ...path].join('.')}: ${message}`),
    )
  }
  const instance = { object, spec: parsed.data }
  const refusals = problemsWith(instance).map((problem) => warning('InvalidSpec', problem))
  const { repository } = instance.spec.image
  if (!isAllowedRepository(repository, settings.imageRepositories)) {
    const message = `The repository ${repository} is not listed in the setting nginxIngress.imageRepositories`
    refusals.push(warning('ImageNotAllowed', message))
  }
  return refusals.length > 0 ? refusals : instance
}
