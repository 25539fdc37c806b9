import {
  addressOf,
  idOf,
  refName,
  refTo,
  type KubeEvent,
  type KubeObject,
  type Report,
  type ResourceRecord,
} from '../../contract/index.ts'
import { createEvent } from '../../kube/events.ts'
import { all, inParallel } from '../../support/batches.ts'
import { groupBy } from '../../support/collections.ts'
import { digest, isPlainObject, same } from '../../support/hash.ts'
import { EMITTED, eventFor, type Emitted } from '../../state/emitted.ts'
import { newRecord } from '../records/record.ts'
import { printable } from '../runtime.ts'
import type { Pass } from './pass.ts'

const MOST_PROBLEMS = 20
/** This many of a key's objects are told of an outage. */
const MOST_TOLD = 5

/** Whether a merge patch would leave the value as it is. */
function isApplied(patch: unknown, live: unknown): boolean {
  if (patch === undefined) return true
  if (!isPlainObject(patch)) return same(patch, live)
  const fields = isPlainObject(live) ? live : {}
  return Object.entries(patch).every(([field, value]) => isApplied(value, fields[field]))
}

/** Returns what to remember as `pruned`. */
async function writeStatus(
  pass: Pass,
  { kind, object, status }: Report,
  emitted: Emitted,
): Promise<string | undefined> {
  const { kube } = pass.context
  const live = kube.latest(kind, object).status
  if (isApplied(status, live)) return undefined
  if (emitted.pruned === digest([status, live])) return emitted.pruned
  const redacted: unknown = JSON.parse(JSON.stringify(status), (_, value: unknown) =>
    typeof value === 'string' ? pass.scope.runtime.secrets.redact(value) : value,
  )

  let written: KubeObject | undefined
  await pass.writeObject(async () => {
    const subresource = (await kube.serves(kind, 'status')) ? 'status' : undefined
    const patch = { metadata: { uid: object.metadata.uid }, status: redacted }
    written = await kube.patch(addressOf(kind, object), patch, subresource)
  })
  return written && !isApplied(status, written.status) ? digest([status, written.status]) : undefined
}

function emittedFor({ records }: Pass, object: KubeObject): Emitted {
  const outputs = records.get(idOf({ type: EMITTED, name: refName(refTo(object)) }))?.outputs
  return outputs?.uid === object.metadata.uid ? outputs : {}
}

/** Leaves a transient problem with only a few objects, and one each, in the words that it was first told in. */
function withOutageToldOnce(pass: Pass, reports: Report[]): Report[] {
  const affected = reports.flatMap((report) => {
    const problem = report.problems?.find(({ transient }) => transient)
    const earlier =
      problem &&
      emittedFor(pass, report.object).notices?.find(({ transient, code }) => transient && code === problem.code)
    return problem ? [{ report, problem, earlier }] : []
  })
  if (affected.length === 0) return reports
  const chosen = affected.sort((a, b) => Number(!a.earlier) - Number(!b.earlier)).slice(0, MOST_TOLD)
  const told = new Map(chosen.map(({ report, problem, earlier }) => [report, { ...problem, ...earlier }]))
  return reports.map((report) => {
    const [lasting, outage] = [report.problems?.filter(({ transient }) => !transient) ?? [], told.get(report)]
    return { ...report, problems: outage ? [...lasting, outage] : lasting }
  })
}

/** Returns the record of what has been said about the object, if there is anything to remember. */
async function publishOne(pass: Pass, report: Report): Promise<ResourceRecord | undefined> {
  const { object, problems = [], events = [] } = report
  const { context, key, scope } = pass
  const name = refName(refTo(object))
  const record = pass.records.get(idOf({ type: EMITTED, name }))
  const emitted = emittedFor(pass, object)
  const emit = ({ type, reason, message }: KubeEvent) => {
    const event = { type, reason, message: printable(scope.runtime, message) }
    return pass.writeObject(() => createEvent(context.kube, object, event, { ...key, now: context.now() }))
  }
  const identity = ({ type, reason, message }: KubeEvent) => [type, reason, message].join(' ')
  const known = new Set(emitted.notices?.map(identity))
  const current = problems.map((problem) =>
    eventFor({ ...problem, message: printable(scope.runtime, problem.message) }),
  )
  const distinct = [...new Map(current.map((event) => [identity(event), event])).values()].slice(0, MOST_PROBLEMS)

  const [pruned, sent] = await all([
    writeStatus(pass, report, emitted),
    all(distinct.map(async (event) => known.has(identity(event)) || emit(event))),
    all(events.map(emit)),
  ])
  const notices = distinct.filter((_, i) => sent[i])
  if (!pruned && notices.length === 0) return undefined
  const outputs: Emitted = { uid: object.metadata.uid, notices, pruned }
  return { ...(record ?? newRecord({ type: EMITTED, name }, pass.now)), state: 'active', owner: refTo(object), outputs }
}

const merged = (reports: Report[]): Report =>
  reports.reduce((a, b) => ({
    ...a,
    status: a.status || b.status ? { ...a.status, ...b.status } : undefined,
    problems: [...(a.problems ?? []), ...(b.problems ?? [])],
    events: [...(a.events ?? []), ...(b.events ?? [])],
  }))

/** Writes status and Events, but only what has not been said yet. */
export async function publish(pass: Pass, reports: Report[]): Promise<void> {
  const hasNews = ({ kind, object, status, problems, events }: Report) =>
    !!problems?.length || !!events?.length || !isApplied(status, pass.context.kube.latest(kind, object).status)
  const byObject = groupBy(reports.filter(hasNews), ({ object }) => refName(refTo(object)))
  const news = withOutageToldOnce(pass, [...byObject.values()].map(merged))
  const published = await inParallel(news, (report) => publishOne(pass, report))
  const records = published.filter((record) => !!record)
  const current = new Set(records.map(({ name }) => name))
  await pass.records.save(records)
  await pass.records.remove(pass.records.ofType(EMITTED).filter(({ name }) => !current.has(name)))
  for (const measurement of reports.flatMap(({ measurements }) => measurements ?? []))
    pass.effects.measure({ ...measurement, labels: { ...measurement.labels, cluster: pass.key.cluster } })
}
