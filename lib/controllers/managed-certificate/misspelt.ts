import { distance } from 'fastest-levenshtein'
import { HEALTH_ANNOTATION, SUPPRESS_ANNOTATION, type KubeObject, type Problem } from '../../contract/index.ts'
import { PROVIDER_ANNOTATION } from '../../providers/certificate.ts'
import { annotationField } from '../../routes/annotations.ts'
import { certificateProblem } from './problems.ts'
import { GKE_GROUP } from './settings.ts'

export const namesAnnotation = (apiGroup: string): string => `${apiGroup}/managed-certificates`

/** Other controllers share these prefixes, so only what is this close counts as a slip. */
const MOST_SLIPS = 3

const keysOf = ({ metadata }: KubeObject): string[] => Object.keys(metadata.annotations ?? {})

const slipsFor = (object: KubeObject, known: string): string[] =>
  keysOf(object).filter(
    (key) => key !== known && (distance(key.toLowerCase(), known) <= MOST_SLIPS || known.endsWith(`/${key}`)),
  )

const ignored = (object: KubeObject, key: string, advice: string): Problem =>
  certificateProblem('AnnotationIgnored', object, `The annotation ${key} is ignored: ${advice}`, {
    field: annotationField(key),
  })

/** The annotations that were probably meant to name an Ingress's certificates. GKE's own is always left to GKE. */
export const misspeltNames = (ingress: KubeObject, apiGroup: string): string[] =>
  slipsFor(ingress, namesAnnotation(apiGroup)).filter((key) => key !== namesAnnotation(GKE_GROUP))

export const ignoredOnIngress = (ingress: KubeObject, apiGroup: string): Problem[] => [
  ...misspeltNames(ingress, apiGroup).map((key) =>
    ignored(ingress, key, `did you mean "${namesAnnotation(apiGroup)}"?`),
  ),
  ...keysOf(ingress)
    .filter((key) => key === PROVIDER_ANNOTATION)
    .map((key) => ignored(ingress, key, 'it belongs on the ManagedCertificate')),
]

/** On a Gateway, which has other annotations of ours too. */
export const misspeltProvider = (object: KubeObject): Problem[] =>
  slipsFor(object, PROVIDER_ANNOTATION).map((key) => ignored(object, key, `did you mean "${PROVIDER_ANNOTATION}"?`))

const ON_A_CERTIFICATE = [PROVIDER_ANNOTATION, HEALTH_ANNOTATION, SUPPRESS_ANNOTATION]

export function ignoredOnCertificate(object: KubeObject): Problem[] {
  const slips = slipsFor(object, PROVIDER_ANNOTATION)
  return keysOf(object)
    .filter((key) => slips.includes(key) || (key.startsWith('gatehouse.dev/') && !ON_A_CERTIFICATE.includes(key)))
    .map((key) => ignored(object, key, `did you mean "${PROVIDER_ANNOTATION}"?`))
}
