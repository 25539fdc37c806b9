import { Failure, isTerminating, kept, type Desired, type ResourceRecord, type View } from '../../contract/index.ts'
import { INGRESS } from '../../kube/kinds.ts'
import { all } from '../../support/batches.ts'
import { earliest, groupBy, unique } from '../../support/collections.ts'
import { attachmentFor } from './attachment.ts'
import type { ManagedCertificate } from './crd.ts'
import { readConsumers } from './ingresses.ts'
import { clusterIdOf, searchForHeirlooms } from './inheritance.ts'
import { adopting, frozen, living, orphaned, undecided, type Lineage, type Situation } from './lineage.ts'
import { providerOf, type Setup } from './providers.ts'
import { attachedIn, attachmentsIn, certificatesIn } from './records.ts'
import { reporter } from './report.ts'
import { requestOf } from './request.ts'
import { certificateKind } from './routing.ts'
import { secondLook, worthALook } from './second-look.ts'

async function readLineages(view: View, objects: ManagedCertificate[], named: Set<string>, setup: Setup) {
  const { kube, records, context, now } = view
  const { settings, providers, softDeleteGrace } = setup
  const byOwner = groupBy(certificatesIn(records), ({ owner }) => owner?.name ?? '')
  const byName = new Map(objects.map((object) => [object.metadata.name, object]))
  const strangers = objects.filter(({ metadata }) => !byOwner.has(metadata.name))
  const [clusterId, inherited] = await all([clusterIdOf(kube), searchForHeirlooms(context, setup, strangers)])
  const at: Situation = {
    ...{ clusterId, now, softDeleteGrace, overlap: settings.overlap, reissues: settings.reissues },
    attached: attachedIn(records),
    vanished: new Set(),
    doubted: new Set(),
    isConfigured: (record) => providerOf(record) in providers,
  }

  function lineageOf(name: string): Lineage {
    const [object, own = [], found] = [byName.get(name), byOwner.get(name), inherited.get(name)]
    if (!object) return orphaned(own, at)
    if (found instanceof Failure) return undecided(object, found, at)
    if (found) return adopting(object, found, at)
    const request = requestOf(object, own, settings)
    return 'reason' in request ? frozen(object, request, own, at) : living(object, request, own, at)
  }

  const lineages = new Map(unique([...byName.keys(), ...byOwner.keys()]).map((name) => [name, lineageOf(name)]))
  const asked = [...lineages].flatMap(([name, lineage]) => worthALook(lineage, named.has(name)))
  Object.assign(at, await secondLook(context, providers, asked))
  for (const { name, owner } of asked)
    if (owner && at.doubted.has(name)) lineages.set(owner.name, lineageOf(owner.name))
  return lineages
}

/** The cluster's soft-deleted records, read only when a quota has been met. */
async function purgeable(view: View): Promise<ResourceRecord[]> {
  const own = certificatesIn(view.records)
  if (!own.some(({ failure }) => failure?.kind === 'quota')) return []
  return [...own, ...(await view.otherRecords())].filter(({ state }) => state === 'soft-deleted')
}

/** The certificates of one namespace, and their places on its Ingresses. */
export async function desire(namespace: string, view: View, setup: Setup): Promise<Desired> {
  const { kube, records, now } = view
  const kind = certificateKind(setup.settings.apiGroup)
  const [listed, consumers] = await all([
    kube.list<ManagedCertificate>(kind, { namespace }),
    readConsumers(view, namespace, setup),
  ])
  const objects = listed.filter((object) => !isTerminating(object))
  const named = new Set(consumers.flatMap(({ names }) => names))
  const lineages = await readLineages(view, objects, named, setup)
  const attachments = consumers.map((consumer) => attachmentFor(consumer, lineages, records))

  // Taking a provider out of the configuration deletes nothing.
  const drivers = new Set(
    Object.values(setup.providers).flatMap((provider) => provider.drivers.map(({ type }) => type)),
  )
  const stranded = [...certificatesIn(records), ...attachmentsIn(records)].filter(({ type }) => !drivers.has(type))

  const ofCertificates = reporter([...lineages.values()], { kind, now, purgeable: await purgeable(view) })
  return {
    resources: [
      ...[...lineages.values()].flatMap(({ resources }) => resources),
      ...attachments.map(({ resource }) => resource),
      ...stranded.map(kept),
    ],
    subjects: listed.filter(isTerminating).map((object) => ({ kind, object, wanted: false })),
    dueAt: earliest([...lineages.values()].map(({ dueAt }) => dueAt)),
    report: (after, _steps, before) => [
      ...ofCertificates(after, before),
      ...attachments.map(({ ingress, notices }) => ({ kind: INGRESS, object: ingress, notices })),
    ],
  }
}
