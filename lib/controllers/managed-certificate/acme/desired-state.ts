import {
  isOfKind,
  isTerminating,
  kept,
  placeFrom,
  placeOf,
  type DesiredState,
  type Kind,
  type KubeObject,
  type Place,
  type Problem,
  type Resource,
  type ResourceRecord,
  type View,
} from '../../../contract/index.ts'
import { INGRESS } from '../../../kube/kinds.ts'
import type { Ingress } from '../../../kube/objects.ts'
import { GATEWAY } from '../../../routes/gateway-api/kinds.ts'
import { all, inParallel } from '../../../support/batches.ts'
import { earliest, groupBy } from '../../../support/collections.ts'
import { oldestFirst } from '../../../support/conditions.ts'
import { timestamp } from '../../../support/time.ts'
import { certificateProblem } from '../problems.ts'
import { CERTIFICATE } from './certificate-driver.ts'
import { issuanceFor, letGo, needOf, type Issuance } from './issuance.ts'
import { chainsOf, eventsOf, problemsOf, statusOf } from './report.ts'
import { readingsOf, secretsOf, type Request } from './requests.ts'
import { readKeySecret, readTlsSecret } from './secrets.ts'
import type { AcmeSettings } from './settings.ts'

async function readIssuance(place: Place, requests: Request[], view: View, settings: AcmeSettings): Promise<Issuance> {
  const { kube, records, now } = view
  const wish = { place, requests, secret: await readTlsSecret(kube, place) }
  const at = { records, now, settings }
  return issuanceFor(wish, needOf(wish, at) && (await readKeySecret(kube, place)).key, at)
}

function uses(object: KubeObject, { name, owner }: ResourceRecord): boolean {
  const secret = placeFrom(name).name
  if (isOfKind(object, GATEWAY)) return secretsOf(object)?.includes(secret) ?? owner?.name === object.metadata.name
  if (isOfKind(object, INGRESS)) return !!(object as Ingress).spec?.tls?.some(({ secretName }) => secretName === secret)
  return object.metadata.name === secret
}

/**
 * A Secret that nothing asks for stays for as long as something uses it. So neither a slip in an annotation nor a move
 * to cert-manager takes a certificate away.
 */
async function leftOver(record: ResourceRecord, objects: KubeObject[], { kube, records }: View) {
  const place = placeFrom(record.name)
  const [{ live, leaf, foreign }, ingresses] = await all([
    readTlsSecret(kube, place),
    kube.list(INGRESS, { namespace: place.namespace }),
  ])
  const users = live && !foreign ? [...objects, ...ingresses].filter((object) => uses(object, record)) : []
  const resources: Resource[] = foreign ? letGo(place, records) : users.length > 0 ? [kept(record)] : []
  const expiry = leaf ? `, and expires at ${timestamp(leaf.notAfter)}` : ''
  const message = `The certificate in the Secret ${place.name} is no longer renewed${expiry}`
  const warn = (object: KubeObject): [KubeObject, Problem] => [
    object,
    certificateProblem('CertificateNotRenewed', object, message, { hosts: record.hosts }),
  ]
  return { resources, warnings: users.map(warn) }
}

/** The ACME certificates of one namespace. Objects that name the same Secret share a certificate for all their names. */
export async function acmeState(
  namespace: string,
  view: View,
  { settings, kind }: { settings: AcmeSettings; kind: Kind },
): Promise<DesiredState> {
  const { kube, records, now } = view
  const kindOf = (object: KubeObject) => [GATEWAY, INGRESS].find((other) => isOfKind(object, other)) ?? kind
  const listed = (await all([kube.list(GATEWAY, { namespace }), kube.list(kind, { namespace })])).flat()
  const objects = listed.filter((object) => !isTerminating(object)).sort(oldestFirst)
  const readings = readingsOf(objects, settings)
  const bySecret = groupBy(
    readings.flatMap(({ requests }) => requests),
    ({ secret }) => secret,
  )
  const issuances = await inParallel([...bySecret], ([name, own]) =>
    readIssuance({ namespace, name }, own, view, settings),
  )
  const asked = new Set(issuances.map(({ place }) => placeOf(place)))
  const unasked = records.ofType(CERTIFICATE).filter(({ name, origin }) => origin && !asked.has(name))
  const leftOvers = await inParallel(unasked, (record) => leftOver(record, objects, view))
  const subjects = readings.map((reading) => ({
    ...reading,
    issuances: issuances.filter(({ requests }) => requests.some(({ object }) => object === reading.object)),
  }))

  return {
    resources: [...issuances, ...leftOvers].flatMap(({ resources }) => resources),
    subjects: listed.filter(isTerminating).map((object) => ({ kind: kindOf(object), object, managed: false })),
    dueAt: earliest(issuances.map(({ dueAt }) => dueAt)),
    upcoming: issuances.flatMap(({ upcoming }) => upcoming),
    hosts: (after) => subjects.flatMap((subject) => chainsOf(subject, after)),
    report: (after, steps) => [
      ...subjects.map((subject) => ({
        kind: kindOf(subject.object),
        object: subject.object,
        status: statusOf(subject, after, now),
        problems: problemsOf(subject, after),
        events: eventsOf(subject, steps),
      })),
      ...leftOvers
        .flatMap(({ warnings }) => warnings)
        .map(([object, problem]) => ({ kind: kindOf(object), object, problems: [problem] })),
    ],
  }
}
