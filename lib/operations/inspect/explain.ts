import { z } from 'zod'
import {
  fullName,
  idOf,
  keysFor,
  refName,
  refTo,
  type KeyedRecord,
  type KubeObject,
  type ObjectRef,
} from '../../contract/index.ts'
import { emittedEvents, isResource, printable, type Runtime } from '../../engine/index.ts'
import { HEALTHS, hostShape, type Host } from '../../hosts/host.ts'
import { readHosts } from '../../hosts/read.ts'
import { withHolders } from '../../hosts/standbys.ts'
import type { Work } from '../../state/work.ts'
import { all, inParallel } from '../../support/batches.ts'
import { widerThan } from '../../support/names.ts'
import { clusterNames, targetsIn, watchedBy, watchedKind } from '../clusters.ts'
import { Refusal } from '../context.ts'
import { anyCluster, texts, time, word } from '../shapes.ts'
import { diagnose } from './diagnosis.ts'
import { isAbout, parseQuestion, readObjects, sameObject, type Question } from './question.ts'
import { recordShape, viewOfRecord } from './records.ts'
import { viewOfWork, workShape } from './work.ts'

const MOST_SUBJECTS = 20
const MOST_RECORDS = 200

export const explainQuery = anyCluster.extend({ subject: word.describe('KIND/NAME, KIND/NAMESPACE/NAME or a host') })

const explanation = z.object({
  cluster: z.string(),
  subject: z.string(),
  healthy: z.boolean(),
  diagnosis: texts,
  hosts: z.array(hostShape).describe(`Those that it names, the worst first; at most ${MOST_SUBJECTS}`),
  object: z
    .object({
      exists: z.boolean(),
      uid: z.string().optional(),
      generation: z.int().optional(),
      deletedAt: z.string().optional(),
      finalizers: texts.optional(),
      status: z.unknown().optional(),
    })
    .optional()
    .describe('Absent when it could not be read'),
  notices: z.array(z.object({ type: z.enum(['Normal', 'Warning']), reason: z.string(), message: z.string() })),
  records: z.array(recordShape).describe(`Its own first, then what they rest on; at most ${MOST_RECORDS}`),
  work: z.array(workShape),
})
export type Explanation = z.output<typeof explanation>
export const explanations = z.object({ now: time, items: z.array(explanation) })

/** What the table knows of one cluster. */
interface Known {
  cluster: string
  stopped?: string
  resources: KeyedRecord[]
  emitted: KeyedRecord[]
  items: Work[]
  /** Every host, or only the one that answers the question. */
  hosts: Host[]
}

/** Its owner, and the object that its resource is, or is a part of. */
function objectsOf({ resourceTypes }: Runtime, { type, name, owner }: KeyedRecord): ObjectRef[] {
  return [owner ?? [], resourceTypes.get(type)?.describe(name).object ?? []].flat()
}

const serves = ({ hosts = [] }: KeyedRecord, host: string): boolean => hosts.includes(host)

/** The host itself, or else the narrowest wildcard that does serve it. A listener or a Domain alone does not. */
function answering(hosts: Host[], name: string): Host[] {
  const named = (wanted: string) => hosts.filter(({ host }) => host === wanted)
  const routes = ({ chain }: Host) => chain.some(({ stage }) => stage === 'route')
  const certifies = ({ host, links }: Host) =>
    host === name.replace(/^[^.]+/, '*') && links.some(({ stage }) => stage === 'certificate')
  const wider = widerThan(name).flatMap(named)
  return [...named(name), ...wider.filter((host) => routes(host) || certifies(host))].slice(0, 1)
}

/** The first release stored no chains, and kept only the message of a Problem with a host that it never published. */
const mentions = (record: KeyedRecord, host: string): boolean =>
  emittedEvents(record).some(({ message, hosts = message.split(/[^\w*.-]+/) }) => hosts.includes(host))

function refFrom(name: string): ObjectRef {
  const [kind = '', ...place] = name.split('/')
  return { kind, name: place.at(-1) ?? '', namespace: place.at(-2) }
}

function subjectsOnRecord(runtime: Runtime, { resources, emitted, hosts }: Known, question: Question): ObjectRef[] {
  const { host } = question
  const naming = hosts.flatMap(({ objects }) => objects.map(({ name }) => refFrom(name)))
  if (host === undefined)
    return [...[...resources, ...emitted].flatMap((record) => objectsOf(runtime, record)), ...naming].filter((ref) =>
      isAbout(question, ref),
    )
  if (hosts[0]?.host === host) return naming
  const mentioning = emitted.filter((record) => mentions(record, host)).flatMap(({ owner }) => owner ?? [])
  return mentioning.length > 0 ? mentioning : naming
}

/** Adds what the records need, and what their keys keep for everyone: a route is no use without its connector. */
function withFoundations(own: KeyedRecord[], resources: KeyedRecord[]): KeyedRecord[] {
  const keys = new Set(own.map(({ key }) => fullName(key)))
  const siblings = resources.filter(({ key }) => keys.has(fullName(key)))
  const byId = new Map(siblings.map((record) => [`${fullName(record.key)} ${idOf(record)}`, record]))
  const found = new Set([...own, ...siblings.filter(({ owner, hosts }) => !owner && !hosts?.length)])
  for (const { key, needs = [] } of found)
    for (const needed of needs.flatMap((id) => byId.get(`${fullName(key)} ${id}`) ?? [])) found.add(needed)
  return [...found].slice(0, MOST_RECORDS)
}

/** The keys that a change to the object would enqueue. */
async function keysConcerned(runtime: Runtime, cluster: string, ref: ObjectRef): Promise<string[]> {
  const targets = targetsIn(runtime, cluster)
  const kind = watchedKind(targets, ref.kind)
  if (!kind) return []
  const change = { cluster, group: kind.group, resource: kind.resource, namespace: ref.namespace, name: ref.name }
  const routed = targets.flatMap(({ module }) => keysFor(module.routing, change))
  const dependants = await runtime.state.dependencies.dependants([change])
  return [...routed, ...dependants.map(({ key }) => key)].map(fullName)
}

/** Neither spec nor data nor annotations: any of them may hold a secret. */
function viewOfObject(live: KubeObject | undefined): Explanation['object'] {
  if (!live) return { exists: false }
  const { uid, generation, deletionTimestamp: deletedAt, finalizers } = live.metadata
  return { exists: true, uid, generation, deletedAt, finalizers, status: live.status }
}

type Reading = { objects?: KubeObject[]; unreadable?: string }

function read(runtime: Runtime, cluster: string, ref: ObjectRef): Promise<Reading> {
  return readObjects(targetsIn(runtime, cluster), ref).then(
    (objects) => ({ objects }),
    (error: unknown) => ({ unreadable: printable(runtime, error) }),
  )
}

async function explainOne(runtime: Runtime, known: Known, ref: ObjectRef, { host }: Question): Promise<Explanation> {
  const { cluster, stopped, resources, items } = known
  const isOwn = (record: KeyedRecord) => objectsOf(runtime, record).some((other) => sameObject(other, ref))
  const subject = refName(ref)
  const named = known.hosts
    .filter(({ objects }) => objects.some(({ name }) => name === subject))
    .sort((a, b) => HEALTHS.indexOf(a.health) - HEALTHS.indexOf(b.health))
    .slice(0, MOST_SUBJECTS)
  const hosts = await withHolders(runtime, named)
  const asked = host && (hosts[0]?.host ?? host)
  const own = resources.filter((record) => isOwn(record) && (!asked || !record.hosts?.length || serves(record, asked)))
  const emitted = known.emitted.filter(isOwn)
  const recorded = [...own, ...emitted].map(({ key }) => fullName(key))
  const [{ objects, unreadable }, keys] = await all([
    read(runtime, cluster, ref),
    recorded.length > 0 ? recorded : keysConcerned(runtime, cluster, ref),
  ])
  const evidence = {
    cluster,
    hosts,
    object: objects && viewOfObject(objects[0]),
    notices: emitted.flatMap(emittedEvents).map(({ type, reason, message }) => ({ type, reason, message })),
    records: withFoundations(own, resources).map(viewOfRecord),
    work: items
      .filter(({ key }) => keys.includes(fullName(key)))
      .slice(0, MOST_SUBJECTS)
      .map((item) => viewOfWork(runtime, item)),
  }
  return { ...evidence, subject, ...diagnose({ ...evidence, stopped, unreadable }) }
}

async function explainIn(runtime: Runtime, cluster: string, question: Question) {
  const { state } = runtime
  const [{ records }, items, { stopped }, every, reading] = await all([
    state.records.list(cluster),
    state.work.list(cluster),
    state.clusters.get(cluster),
    readHosts(runtime, cluster),
    question.host === undefined ? read(runtime, cluster, question) : Promise.resolve<Reading>({}),
  ])
  const resources = records.filter(isResource)
  const emitted = records.filter((record) => !isResource(record))
  const hosts = question.host === undefined ? every : answering(every, question.host)
  const known = { cluster, stopped, resources, emitted, items, hosts }
  const refs = [...(reading.objects ?? []).map(refTo), ...subjectsOnRecord(runtime, known, question)]
  const subjects = [...new Map(refs.map((ref) => [refName(ref), ref])).values()].slice(0, MOST_SUBJECTS)
  return {
    items: await inParallel(subjects, (ref) => explainOne(runtime, known, ref, question)),
    unreadable: reading.unreadable ? [`${cluster} cannot be read: ${reading.unreadable}`] : [],
  }
}

export async function explain(
  runtime: Runtime,
  query: z.output<typeof explainQuery>,
): Promise<z.output<typeof explanations>> {
  const question = parseQuestion(query.subject, watchedBy(runtime.targets))
  const clusters = await clusterNames(runtime, query.cluster)
  const found = await inParallel(clusters, (cluster) => explainIn(runtime, cluster, question))
  const items = found.flatMap((part) => part.items)
  if (items.length > 0) return { now: runtime.clock.now(), items }
  const nothing = question.host
    ? `No object of ours names the host ${question.host}. Explain the object that should publish it`
    : `${refName(question as ObjectRef)} is neither on record nor among the objects that are watched`
  throw new Refusal('unknown', [nothing, ...found.flatMap(({ unreadable }) => unreadable)].join('. '))
}
