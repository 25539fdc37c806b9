// The two Secrets of a certificate: the TLS Secret that serves, and the one that holds the next key while it is ordered.
import { placeOf, type KubeObject, type Place, type Reader } from '../../../contract/index.ts'
import { SECRET } from '../../../kube/kinds.ts'
import { secretValue, type Secret } from '../../../kube/objects.ts'
import { all } from '../../../support/batches.ts'
import { digest } from '../../../support/hash.ts'
import { keyPairProblem, leafOf, type Leaf } from '../../../support/x509.ts'
import { CERT_MANAGER_CERTIFICATE } from '../routing.ts'

/** The owner tag of a TLS Secret. It is a hash of the certificate that we stored, so it lapses if another is put there. */
export const CERTIFICATE_TAG = 'gatehouse.dev/acme-certificate'
/** As the tag's value, it hands over a Secret that someone else has made. */
const ADOPT = 'adopt'
export const DIRECTORY_ANNOTATION = 'gatehouse.dev/acme-directory'
export const DOMAINS_ANNOTATION = 'gatehouse.dev/acme-domains'
/** The owner tag of a key's Secret. Its value is the name of the TLS Secret. */
export const KEY_TAG = 'gatehouse.dev/acme-key-for'

const KEY_SUFFIX = '-acme-key'
const LONGEST_STEM = 253 - KEY_SUFFIX.length

export function keyPlaceFor({ namespace, name }: Place): Place {
  const stem = name.length > LONGEST_STEM ? name.slice(0, LONGEST_STEM - 8) + digest(name, 8) : name
  return { namespace, name: stem + KEY_SUFFIX }
}

/** With its place, so that a copy in another namespace is not ours. */
export const tagFor = ({ namespace, name }: Place, chain: string | undefined): string =>
  digest([namespace, name, chain])

export interface TlsSecret {
  live?: Secret
  /** Absent unless it holds a certificate and the key to it. */
  leaf?: Leaf
  /** Why it must not be written. */
  foreign?: string
  /** It has been handed to us, and we have not written it yet. */
  adopted: boolean
  /** That of the authority which we got its certificate from. */
  directory?: string
  /** The names that we ordered. Some authorities put further ones on a certificate. */
  ordered: string[]
}

type Certificate = KubeObject & { spec?: { secretName?: string } }

function whyForeign(place: Place, live: Secret | undefined, certificates: Certificate[]): string | undefined {
  const subject = `The Secret ${placeOf(place)}`
  const certificate = certificates.find(({ spec }) => spec?.secretName === place.name)
  if (certificate) return `${subject} belongs to cert-manager's Certificate ${certificate.metadata.name}`
  if (!live) return undefined
  const [owner] = live.metadata.ownerReferences ?? []
  if (owner) return `${subject} belongs to the ${owner.kind} ${owner.name}`
  const [tag, chain] = [live.metadata.annotations?.[CERTIFICATE_TAG], secretValue(live, 'tls.crt')]
  if (tag === undefined) return `${subject} was not made by Gatehouse`
  const isOurs = tag === ADOPT || tag === tagFor(place, chain) || !leafOf(chain)
  return isOurs ? undefined : `${subject} holds a certificate that Gatehouse did not put there`
}

export async function readTlsSecret(kube: Reader, place: Place): Promise<TlsSecret> {
  const [live, certificates] = await all([
    kube.get<Secret>(SECRET, place.namespace, place.name),
    kube.list<Certificate>(CERT_MANAGER_CERTIFICATE, { namespace: place.namespace }),
  ])
  const { annotations = {} } = live?.metadata ?? {}
  const chain = secretValue(live, 'tls.crt')
  const adopted = annotations[CERTIFICATE_TAG] === ADOPT
  return {
    live,
    leaf: keyPairProblem(chain, secretValue(live, 'tls.key')) ? undefined : leafOf(chain),
    foreign: whyForeign(place, live, certificates),
    adopted,
    directory: adopted ? undefined : annotations[DIRECTORY_ANNOTATION],
    ordered: (adopted ? undefined : annotations[DOMAINS_ANNOTATION]?.split(',')) ?? [],
  }
}

export interface KeySecret {
  live?: Secret
  isOurs: boolean
  key?: string
}

/** `place` is that of the TLS Secret. */
export async function readKeySecret(kube: Reader, place: Place): Promise<KeySecret> {
  const { namespace, name } = keyPlaceFor(place)
  const live = await kube.get<Secret>(SECRET, namespace, name)
  const isOurs = live?.metadata.annotations?.[KEY_TAG] === place.name
  return { live, isOurs, key: isOurs ? secretValue(live, 'tls.key') : undefined }
}
