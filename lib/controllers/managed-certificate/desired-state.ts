import {
  Failure,
  isTerminating,
  kept,
  placeOf,
  type DesiredState,
  type ResourceRecord,
  type View,
} from '../../contract/index.ts'
import { INGRESS } from '../../kube/kinds.ts'
import { outputsOf } from '../../providers/certificate.ts'
import { all } from '../../support/batches.ts'
import { earliest, groupBy, unique } from '../../support/collections.ts'
import { clusterIdOf, searchForAdoptable } from './adoption.ts'
import { attachmentFor } from './attachment.ts'
import { certificateChains, ingressChains } from './chains.ts'
import type { ManagedCertificate } from './crd.ts'
import {
  adopting,
  frozen,
  living,
  movedToAcme,
  orphaned,
  undecided,
  type CertificateHistory,
  type Situation,
} from './history.ts'
import { readIngresses } from './ingresses.ts'
import { providerOf, type Setup } from './providers.ts'
import { attachedIn, attachmentsIn, certificatesIn } from './records.ts'
import { reporter } from './report.ts'
import { requestOf, usesAcme } from './request.ts'
import { certificateKind } from './routing.ts'
import { secondLook, worthALook } from './second-look.ts'
import { upcoming } from './upcoming.ts'

async function readHistories(view: View, objects: ManagedCertificate[], named: Set<string>, setup: Setup) {
  const { kube, records, context, now } = view
  const { settings, providers, softDeleteGrace } = setup
  const byOwner = groupBy(certificatesIn(records), ({ owner }) => owner?.name ?? '')
  const byName = new Map(objects.map((object) => [object.metadata.name, object]))
  const unrecorded = objects.filter(({ metadata }) => !byOwner.has(metadata.name))
  const [clusterId, adoptable] = await all([clusterIdOf(kube), searchForAdoptable(context, setup, unrecorded)])
  const at: Situation = {
    ...{ clusterId, now, softDeleteGrace, overlap: settings.overlap, reissues: settings.reissues },
    attached: attachedIn(records),
    vanished: new Set(),
    doubted: new Set(),
    isConfigured: (record) => providers[providerOf(record)]?.reaches(outputsOf(record)) ?? false,
  }

  function historyOf(name: string): CertificateHistory {
    const [object, own = [], found] = [byName.get(name), byOwner.get(name), adoptable.get(name)]
    if (!object) return orphaned(own, at)
    if (usesAcme(object, settings)) return movedToAcme(own, named.has(name), at)
    if (found instanceof Failure) return undecided(object, found)
    if (found) return adopting(object, found, at)
    const request = requestOf(object, own, settings)
    return 'code' in request ? frozen(object, request, own, at) : living(object, request, own, at)
  }

  const histories = new Map(unique([...byName.keys(), ...byOwner.keys()]).map((name) => [name, historyOf(name)]))
  const asked = [...histories]
    .flatMap(([name, history]) => worthALook(history, named.has(name)))
    .filter(at.isConfigured)
  Object.assign(at, await secondLook(context, providers, asked))
  for (const { name, owner } of asked)
    if (owner && at.doubted.has(name)) histories.set(owner.name, historyOf(owner.name))
  return histories
}

/** The cluster's soft-deleted records, read only when a quota has been met. */
async function purgeable(view: View): Promise<ResourceRecord[]> {
  const own = certificatesIn(view.records)
  if (!own.some(({ failure }) => failure?.kind === 'quota')) return []
  return [...own, ...(await view.otherRecords())].filter(({ state }) => state === 'soft-deleted')
}

/** The certificates of one namespace, and their places on its Ingresses. */
export async function desiredState(namespace: string, view: View, setup: Setup): Promise<DesiredState> {
  const { kube, records, now } = view
  const kind = certificateKind(setup.settings.apiGroup)
  const [listed, readings] = await all([
    kube.list<ManagedCertificate>(kind, { namespace }),
    readIngresses(view, namespace, setup),
  ])
  const objects = listed.filter((object) => !isTerminating(object))
  const consumers = readings.flatMap(({ consumer }) => consumer ?? [])
  const named = new Set(consumers.flatMap(({ names }) => names))
  const histories = await readHistories(view, objects, named, setup)
  const attachments = new Map(
    consumers.map((consumer) => [consumer.ingress, attachmentFor(consumer, histories, records)]),
  )
  const unclear = new Set(readings.filter(({ unclear }) => unclear).map(({ ingress }) => placeOf(ingress.metadata)))

  // Taking a provider out of the configuration deletes nothing, and nor does a slip in an annotation's key.
  const drivers = new Set(
    Object.values(setup.providers).flatMap((provider) => provider.drivers.map(({ type }) => type)),
  )
  const stranded = [...certificatesIn(records), ...attachmentsIn(records)].filter(
    ({ type, name }) => !drivers.has(type) || unclear.has(name),
  )

  const ofCertificates = reporter([...histories.values()], { kind, now, purgeable: await purgeable(view) })
  return {
    resources: [
      ...[...histories.values()].flatMap(({ resources }) => resources),
      ...[...attachments.values()].map(({ resource }) => resource),
      ...stranded.map(kept),
    ],
    subjects: listed.filter(isTerminating).map((object) => ({ kind, object, managed: false })),
    dueAt: earliest([...histories.values()].map(({ dueAt }) => dueAt)),
    incomplete: [...histories.values()].find(({ incomplete }) => incomplete)?.incomplete,
    upcoming: upcoming(histories, [...attachments.values()], records, setup.softDeleteGrace),
    hosts: (after) => [
      ...[...histories.values()].flatMap((history) => certificateChains(history, after)),
      ...readings.flatMap((reading) => ingressChains(reading, attachments.get(reading.ingress), histories, after)),
    ],
    report: (after, _steps, before) => [
      ...ofCertificates(after, before),
      ...readings.map(({ ingress, problems }) => ({
        kind: INGRESS,
        object: ingress,
        problems: [...problems, ...(attachments.get(ingress)?.problems ?? [])],
      })),
    ],
  }
}
