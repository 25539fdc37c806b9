import {
  ABSENT,
  clusterType,
  placeFrom,
  requeueAfter,
  type Context,
  type Driver,
  type Item,
  type Observation,
  type Operation,
  type Outcome,
  type Secrets,
  type Typed,
} from '../../../contract/index.ts'
import { SECRET } from '../../../kube/kinds.ts'
import { secretData, secretValue, type Secret } from '../../../kube/objects.ts'
import type { AcmeApi } from '../../../providers/acme/api.ts'
import { renewalOf, type Renewal } from '../../../providers/acme/renewal.ts'
import { eachAlone } from '../../../support/batches.ts'
import { SECOND } from '../../../support/time.ts'
import { keyPairProblem } from '../../../support/x509.ts'
import {
  CERTIFICATE_TAG,
  DIRECTORY_ANNOTATION,
  DOMAINS_ANNOTATION,
  readKeySecret,
  readTlsSecret,
  tagFor,
} from './secrets.ts'

/** Without `issued`, what the Secret holds stays, and only the time of its renewal is kept up to date. */
export type CertificateSpec = { issued?: { chain: string; directory: string; names: string[] } }

export const CERTIFICATE: Typed<Renewal> = 'acme-certificate'

export const certificateType = clusterType(CERTIFICATE, 'certificate', (name) => ({
  label: 'Certificate',
  object: { kind: SECRET.kind, ...placeFrom(name) },
}))

/** The TLS Secret. Its key goes from one Secret to the other, and is in no spec or record. */
export function certificateDriver(api: AcmeApi, secrets: Secrets): Driver<CertificateSpec, Renewal, Secret> {
  async function observe(
    { name, spec, record }: Item<CertificateSpec, Renewal>,
    context: Context,
  ): Promise<Observation<Renewal, Secret>> {
    const { live, leaf, foreign, adopted } = await readTlsSecret(context.kube, placeFrom(name))
    const known = record?.outputs ?? {}
    // One that we have never written is not ours to delete.
    if (!spec && (foreign ?? adopted)) return ABSENT
    if (spec?.issued && foreign) return { ownership: 'foreign', matches: false, outputs: {}, detail: foreign }
    if (!live) return spec?.issued || !spec ? ABSENT : { ownership: 'ours', matches: true, ready: false, outputs: {} }
    const ownership = adopted ? 'adoptable' : 'ours'
    if (spec?.issued && spec.issued.chain !== secretValue(live, 'tls.crt'))
      return { ownership, matches: false, outputs: known, live, detail: 'a new certificate has been issued' }
    const outputs = spec && leaf && !foreign ? await renewalOf(api, context, leaf, known) : {}
    return { ownership, matches: true, ready: leaf !== undefined, outputs, live }
  }

  async function apply(
    operation: Operation<CertificateSpec, Renewal, Secret>,
    { kube }: Context,
  ): Promise<Outcome<Renewal>> {
    const place = placeFrom(operation.name)
    const at = { kind: SECRET, ...place }
    const live = operation.action === 'create' ? undefined : operation.found.live
    if (operation.action === 'delete') {
      if (live) await kube.delete(at, live.metadata.uid)
      return 'gone'
    }
    const { chain = '', directory, names = [] } = operation.spec.issued ?? {}
    const { key = '' } = await readKeySecret(kube, place)
    if (keyPairProblem(chain, key)) return requeueAfter(SECOND, `The key of ${operation.name} has changed`)
    secrets.conceal(key)
    const annotations = {
      [CERTIFICATE_TAG]: tagFor(place, chain),
      [DIRECTORY_ANNOTATION]: directory,
      [DOMAINS_ANNOTATION]: names.join(),
    }
    const data = secretData({ 'tls.crt': chain, 'tls.key': key })
    // Both writes fail if someone has taken the Secret since it was read.
    if (live) await kube.patch(at, { metadata: { resourceVersion: live.metadata.resourceVersion, annotations }, data })
    else await kube.create(at, { metadata: { name: place.name, annotations }, type: 'kubernetes.io/tls', data })
    return { outputs: {} }
  }

  return {
    ...certificateType,
    observe: (items, context) => eachAlone(items, (item) => observe(item, context)),
    apply: (operations, context) => eachAlone(operations, (operation) => apply(operation, context)),
  }
}
