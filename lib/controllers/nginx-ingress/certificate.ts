import { X509Certificate } from 'node:crypto'
import {
  ABSENT,
  addressOf,
  clusterType,
  controlledBy,
  idOf,
  isControlledBy,
  isTerminating,
  placeFrom,
  placeOf,
  refTo,
  requeueAfter,
  type Address,
  type Context,
  type Driver,
  type Item,
  type Observation,
  type Operation,
  type Outcome,
  type OwnerReference,
  type Resource,
  type Typed,
} from '../../contract/index.ts'
import { SECRET } from '../../kube/kinds.ts'
import { KEY_ANNOTATION, ownershipOf } from '../../kube/object-driver.ts'
import { secretData, secretValue, type Secret } from '../../kube/objects.ts'
import { eachAlone } from '../../support/batches.ts'
import { DAY, HOUR, SECOND } from '../../support/time.ts'
import { keyPairProblem, selfSigned } from '../../support/x509.ts'
import type { NginxIngressController } from './crd.ts'

type SecretOutputs = { uid: string; renewAt?: number }

export const CERTIFICATE: Typed<SecretOutputs> = 'default-certificate'

export const defaultCertificateType = clusterType(CERTIFICATE, 'certificate', (name) => ({
  label: CERTIFICATE,
  object: { kind: SECRET.kind, ...placeFrom(name) },
}))

const TLS = 'kubernetes.io/tls'
const LIFETIME = 365 * DAY
const RENEW_BEFORE = 30 * DAY

/** The key is made when the Secret is written, so a plan makes none and a retry has the same spec. */
interface CertificateSpec {
  owner: OwnerReference
}

export const certificateId = (object: NginxIngressController): string =>
  idOf({ type: CERTIFICATE, name: placeOf(object.metadata) })

export const certificateResource = (object: NginxIngressController): Resource<CertificateSpec> => ({
  type: CERTIFICATE,
  name: placeOf(object.metadata),
  owner: refTo(object),
  spec: { owner: controlledBy(object) },
  removal: 'delete',
})

export const certificateAddress = (resourceName: string): Address => ({ kind: SECRET, ...placeFrom(resourceName) })

/** Why the image could not serve with this Secret, if it could not. */
export function secretProblem(secret: Secret | undefined): string | undefined {
  if (!secret) return 'it does not exist'
  if (secret.type !== TLS) return `its type is not ${TLS}`
  return keyPairProblem(secretValue(secret, 'tls.crt'), secretValue(secret, 'tls.key'))
}

/** When it expires, if it is a certificate such as we and the operator make. */
function selfSignedUntil(cert: string): number | undefined {
  try {
    const { subject, issuer, validTo } = new X509Certificate(cert)
    return subject === issuer && subject.includes('O=NGINX Inc') ? Date.parse(validTo) : undefined
  } catch {
    return undefined
  }
}

/** Never once someone has put in a certificate or a key of their own, even if the two do not go together yet. */
function renewalTime(secret: Secret): number | undefined {
  const [cert, key = ''] = [secretValue(secret, 'tls.crt'), secretValue(secret, 'tls.key')]
  if (!cert) return 0
  const expiry = selfSignedUntil(cert)
  if (expiry === undefined) return undefined
  if (!key.includes('PRIVATE KEY')) return 0
  return keyPairProblem(cert, key) ? undefined : expiry - RENEW_BEFORE
}

export const isDue = (secret: Secret, now: number): boolean => (renewalTime(secret) ?? Infinity) <= now

const outputsOf = (secret: Secret): SecretOutputs => ({ uid: secret.metadata.uid, renewAt: renewalTime(secret) })

async function freshPair(now: number): Promise<Record<string, string>> {
  const subject = 'O=NGINX Inc, CN=example.com'
  const notBefore = now - HOUR
  const { cert, key } = await selfSigned({ subject, names: ['example.com'], notBefore, notAfter: notBefore + LIFETIME })
  return secretData({ 'tls.crt': cert, 'tls.key': key })
}

async function observe(
  { name, spec, record }: Item<CertificateSpec>,
  context: Context,
): Promise<Observation<SecretOutputs, Secret>> {
  const at = certificateAddress(name)
  const live = await context.kube.get<Secret>(SECRET, at.namespace, at.name)
  if (!live) return ABSENT
  if (isTerminating(live)) return spec ? requeueAfter(5 * SECOND, `Secret ${name} is being deleted`) : ABSENT

  const owned = !!spec && isControlledBy(live, spec.owner.uid)
  const ownership = ownershipOf(live, context.key, record, () => owned)
  if (ownership === 'foreign') return { ownership, matches: false, outputs: {} }
  const due = isDue(live, context.now())
  const detail = due ? (secretProblem(live) ?? 'its certificate is about to expire') : undefined
  return { ownership, matches: owned && !due, detail, outputs: outputsOf(live), live }
}

async function apply(
  operation: Operation<CertificateSpec, SecretOutputs, Secret>,
  context: Context,
): Promise<Outcome<SecretOutputs>> {
  const { kube, key } = context
  const live = operation.action === 'create' ? undefined : operation.found.live
  if (operation.action === 'delete') {
    if (live) await kube.delete(addressOf(SECRET, live), live.metadata.uid)
    return 'gone'
  }
  const at = certificateAddress(operation.name)
  const metadata = { annotations: { [KEY_ANNOTATION]: key }, ownerReferences: [operation.spec.owner] }
  const data = !live || isDue(live, context.now()) ? await freshPair(context.now()) : undefined
  const written = live
    ? await kube.patch<Secret>(at, { metadata: { ...metadata, resourceVersion: live.metadata.resourceVersion }, data })
    : await kube.create<Secret>(at, { metadata: { ...metadata, name: at.name }, type: TLS, data })
  return written ? { outputs: outputsOf(written) } : 'gone'
}

/** Keeps the default server's self-signed Secret. */
export const certificateDriver: Driver<CertificateSpec, SecretOutputs, Secret> = {
  ...defaultCertificateType,
  observe: (items, context) => eachAlone(items, (item) => observe(item, context)),
  apply: (operations, context) => eachAlone(operations, (operation) => apply(operation, context)),
}
