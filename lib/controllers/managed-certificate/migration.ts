import {
  changeOfMeaning,
  idOf,
  NO_RECORDS,
  placeOf,
  refTo,
  unsupported,
  type Context,
  type Finding,
  type Migration,
  type Seed,
} from '../../contract/index.ts'
import { INGRESS } from '../../kube/kinds.ts'
import type { Ingress } from '../../kube/objects.ts'
import { all } from '../../support/batches.ts'
import { formerState, listAdoptable, STATE_CONFIG_MAP, type AdoptedCertificate } from './adoption.ts'
import { CERTIFICATE_ARN, listIn, PRE_SHARED_CERT } from './annotations.ts'
import type { ManagedCertificate } from './crd.ts'
import { classNotServed, namesIn, providerFor } from './ingresses.ts'
import { certificateProblem } from './problems.ts'
import type { Setup } from './providers.ts'
import type { Notes } from './records.ts'
import { validate } from './request.ts'
import { certificateKind } from './routing.ts'

function certificateSeed({ type, name, domains, outputs, owner, provenance }: AdoptedCertificate): Seed {
  const notes: Notes = { provenance, excludedFromSlo: true }
  return {
    ...{ type, name, outputs, notes, key: owner.namespace, hosts: domains },
    owner: { kind: 'ManagedCertificate', ...owner },
    removal: 'soft',
    origin: provenance ? 'adopted' : 'created',
  }
}

/** Makes the entries that are there already ours, so that they are detached before their certificates are deleted. */
function attachmentSeeds(ingress: Ingress, byReference: Map<string | undefined, AdoptedCertificate>): Seed[] {
  const { namespace = '' } = ingress.metadata
  return [PRE_SHARED_CERT, CERTIFICATE_ARN].flatMap(({ type, name: annotation }): Seed[] => {
    const entries = listIn(ingress, annotation).filter((entry) => byReference.get(entry)?.owner.namespace === namespace)
    if (entries.length === 0) return []
    const needs = entries.flatMap((entry) => byReference.get(entry) ?? []).map(idOf)
    const about = { type, name: placeOf(ingress.metadata), key: namespace, owner: refTo(ingress) }
    return [{ ...about, needs, outputs: { entries }, removal: 'delete', origin: 'adopted' }]
  })
}

function findingsOnCertificate(adopted: AdoptedCertificate, object: ManagedCertificate | undefined): Finding[] {
  const subject = `The certificate ${adopted.outputs.reference ?? adopted.name}`
  if (!object) {
    const message = `${subject} belongs to ${placeOf(adopted.owner)}, which no longer exists; it will be soft-deleted`
    return [changeOfMeaning(certificateProblem('CertificateAbandoned', undefined, message, { hosts: adopted.domains }))]
  }
  if (adopted.provenance !== 'borrowed') return []
  const message = `${subject} is named by the object's status alone; it will be used, and never deleted`
  return [changeOfMeaning(certificateProblem('CertificateBorrowed', object, message))]
}

function staleEntries(
  ingress: Ingress,
  names: string[],
  byReference: Map<string | undefined, AdoptedCertificate>,
): Finding[] {
  return [PRE_SHARED_CERT, CERTIFICATE_ARN]
    .flatMap(({ name }) => listIn(ingress, name))
    .flatMap((entry) => {
      const { owner } = byReference.get(entry) ?? {}
      if (owner?.namespace !== ingress.metadata.namespace || !owner || names.includes(owner.name)) return []
      const message = `${entry} will be detached, since the Ingress no longer names ${owner.name}`
      return [changeOfMeaning(certificateProblem('AttachmentStale', ingress, message))]
    })
}

/** Takes over from gke-managed-certs, and rebuilds a lost table from the owner tags. */
export async function migration(context: Context, setup: Setup): Promise<Migration> {
  const { kube } = context
  const { settings, providers } = setup
  const [objects, ingresses, { unreadable }] = await all([
    kube.list<ManagedCertificate>(certificateKind(settings.apiGroup)),
    kube.list<Ingress>(INGRESS),
    formerState(kube, settings),
  ])
  const found = await listAdoptable(context, setup, objects)
  const byPlace = new Map(objects.map((object) => [placeOf(object.metadata), object]))
  const byReference = new Map(found.map((adopted) => [adopted.outputs.reference, adopted]))
  const seeds = found.map(certificateSeed)
  const findings = found.flatMap((adopted) => findingsOnCertificate(adopted, byPlace.get(placeOf(adopted.owner))))

  for (const key of unreadable) {
    const message = `Entry ${key} of the ConfigMap ${STATE_CONFIG_MAP} cannot be read`
    findings.push(unsupported(certificateProblem('LegacyStateUnreadable', undefined, message)))
  }
  findings.push(...[...objects, ...ingresses].flatMap((object) => validate(object, settings)).map(unsupported))
  // An Ingress that names no certificate got its entries from someone else, and keeps them.
  for (const ingress of ingresses) {
    const names = namesIn(ingress, settings.apiGroup)
    if (names.length === 0) continue
    if (await providerFor({ kube, records: NO_RECORDS }, ingress, providers)) {
      seeds.push(...attachmentSeeds(ingress, byReference))
      findings.push(...staleEntries(ingress, names, byReference))
    } else findings.push(changeOfMeaning(classNotServed(ingress, settings)))
  }
  return { findings, seeds, patches: [] }
}
