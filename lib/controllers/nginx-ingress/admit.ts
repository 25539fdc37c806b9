import { isOfKind, type KubeObject, type Problem } from '../../contract/index.ts'
import { annotationField } from '../../routes/annotations.ts'
import { surveyFields } from '../../support/fields.ts'
import { isAllowedRepository } from '../../support/images.ts'
import { LABEL, LABELS, OBJECT_NAME } from '../../support/names.ts'
import { classOf, MGMT_ANNOTATION, secretsOf, specSchema, type Instance, type NginxIngressController } from './crd.ts'
import { ignoredFields, metricsPort, needsMgmtConfigMap, statusPort } from './flags.ts'
import { imageOf, isWellFormed } from './image.ts'
import { NGINX_INGRESS_CONTROLLER } from './kinds.ts'
import { instanceProblem } from './problems.ts'
import type { Settings } from './settings.ts'

const REFERENCE = new RegExp(`^${LABEL}/(?=.{1,253}$)${LABELS}$`)
const SERVICE_NAME = /^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/

export const isHonoured = ({ metadata }: NginxIngressController, { namespaces }: Settings): boolean =>
  namespaces.includes(metadata.namespace)

export function namespaceRefusal(object: NginxIngressController): Problem {
  const message = `The namespace ${object.metadata.namespace} is not listed in the setting nginxIngress.namespaces. This resource would let an image read every Secret of the cluster`
  return instanceProblem('NamespaceNotAllowed', object, message, { field: 'metadata.namespace' })
}

const MGMT_FIELD = annotationField(MGMT_ANNOTATION)

/** A field, and what is wrong with it if anything is. */
type Mistake = [field: string, message: string | false]

function malformedReferences(instance: Instance): Mistake[] {
  const { object, spec } = instance
  const check = (field: string, place: string | undefined | null, title = field): Mistake => [
    field,
    !!place && !REFERENCE.test(place) && `${title} must be namespace/name, not ${JSON.stringify(place)}`,
  ]
  return [
    ...secretsOf(instance).map(([field, place]) => check(`spec.${field}`, place)),
    check('spec.globalConfiguration', spec.enableCRDs === false ? undefined : spec.globalConfiguration),
    check(MGMT_FIELD, object.metadata.annotations?.[MGMT_ANNOTATION], `The annotation ${MGMT_ANNOTATION}`),
  ]
}

/** What the API server would refuse halfway through, or the image would exit on. */
function mistakesIn(instance: Instance): Mistake[] {
  const { object, spec } = instance
  const port = metricsPort(spec)
  const lacksMgmt = needsMgmtConfigMap(spec) && !object.metadata.annotations?.[MGMT_ANNOTATION]
  return [
    [
      'metadata.name',
      !SERVICE_NAME.test(object.metadata.name) &&
        'The name is also that of a Service, so it must start with a letter, have no dot and be at most 63 characters long',
    ],
    [
      'spec.image',
      !isWellFormed(spec.image) && `spec.image does not make a repository and a tag: ${JSON.stringify(imageOf(spec))}`,
    ],
    [
      'spec.ingressClass',
      !OBJECT_NAME.test(classOf(spec)) &&
        `spec.ingressClass cannot name an IngressClass: ${JSON.stringify(spec.ingressClass)}`,
    ],
    ['spec.replicas', (spec.replicas ?? 0) < 0 && 'spec.replicas must not be negative'],
    [
      'spec.prometheus',
      port !== undefined &&
        port === statusPort(spec) &&
        `spec.prometheus and spec.nginxStatus both use the port ${port}`,
    ],
    [
      MGMT_FIELD,
      lacksMgmt &&
        `From 4.0, NGINX Plus does not start without -mgmt-configmap. Set the annotation ${MGMT_ANNOTATION} to the namespace/name of the ConfigMap that names the licence Secret`,
    ],
    ...malformedReferences(instance),
  ]
}

/** Judges a resource by its own text and the settings. */
export function admit(object: NginxIngressController, settings: Settings): Instance | Problem[] {
  const invalid = ([field, message]: Mistake) =>
    message ? [instanceProblem('InvalidSpec', object, message, { field })] : []
  // One may have been meant to narrow what is served, as `watchNamespace` does.
  const { unknown } = surveyFields(specSchema, object.spec)
  if (unknown.length > 0) return unknown.flatMap(({ field, message }) => invalid([field, message]))
  const parsed = specSchema.safeParse(object.spec)
  if (!parsed.success) {
    return parsed.error.issues.flatMap(({ path, message }) => {
      const field = ['spec', ...path].join('.')
      return invalid([field, `${field}: ${message}`])
    })
  }
  const instance = { object, spec: parsed.data }
  const refusals = mistakesIn(instance).flatMap(invalid)
  const { repository } = instance.spec.image
  if (!isAllowedRepository(repository, settings.imageRepositories)) {
    const message = `The repository ${repository} is not listed in the setting nginxIngress.imageRepositories`
    refusals.push(instanceProblem('ImageNotAllowed', object, message, { field: 'spec.image.repository' }))
  }
  return refusals.length > 0 ? refusals : instance
}

export const ignoredIn = ({ object, spec }: Instance): Problem[] =>
  ignoredFields(spec).map((message) => instanceProblem('FieldIgnored', object, message))

export function validate(given: KubeObject, settings: Settings): Problem[] {
  if (!isOfKind(given, NGINX_INGRESS_CONTROLLER)) return []
  const object = given as NginxIngressController
  if (!isHonoured(object, settings)) return [namespaceRefusal(object)]
  const instance = admit(object, settings)
  return Array.isArray(instance) ? instance : ignoredIn(instance)
}
