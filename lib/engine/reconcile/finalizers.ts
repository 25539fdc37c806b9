import {
  addressOf,
  idOf,
  isTerminating,
  refName,
  refTo,
  type ResourceRecord,
  type Subject,
} from '../../contract/index.ts'
import { inParallel } from '../../support/batches.ts'
import { FINALIZED, isResource } from '../../state/emitted.ts'
import { newRecord, type DesiredResource } from '../records/record.ts'
import type { Pass } from './pass.ts'

const nameOf = ({ object }: Subject): string => refName(refTo(object))

const finalizersOf = (pass: Pass, { kind, object }: Subject): string[] =>
  pass.context.kube.latest(kind, object).metadata.finalizers ?? []

const hasOurs = (pass: Pass, subject: Subject): boolean =>
  finalizersOf(pass, subject).some((name) => pass.scope.target.controller.finalizers?.includes(name))

/** Leaves out the objects that are someone else's and were never ours. */
export function ourSubjects(records: ResourceRecord[], subjects: Subject[] = []): Subject[] {
  if (!subjects.some(({ foreign }) => foreign)) return subjects
  const owners = records.flatMap((record) =>
    isResource(record) || record.type === FINALIZED ? (record.owner ?? []) : [],
  )
  const onRecord = new Set(owners.map((owner) => owner.uid ?? refName(owner)))
  return subjects.filter((it) => !it.foreign || onRecord.has(it.object.metadata.uid) || onRecord.has(nameOf(it)))
}

/** Keeps on record the objects that have our finalizer and own none of the resources that stay. */
export async function recordFinalizers(pass: Pass, subjects: Subject[], desired: Map<string, DesiredResource>) {
  const { records } = pass
  const owners = new Set<string | undefined>()
  for (const { id } of desired.values()) owners.add(records.get(id)?.owner?.uid)
  const current = subjects
    .filter((it) => !owners.has(it.object.metadata.uid) && (it.managed || it.foreign) && hasOurs(pass, it))
    .map((subject): ResourceRecord => {
      const named = { type: FINALIZED, name: nameOf(subject) }
      return {
        ...(records.get(idOf(named)) ?? newRecord(named, pass.now)),
        state: 'active',
        owner: refTo(subject.object),
      }
    })
  const names = new Set(current.map(({ name }) => name))
  await records.save(current)
  await records.remove(records.ofType(FINALIZED).filter(({ name }) => !names.has(name)))
}

function setFinalizers(pass: Pass, { kind, object }: Subject, finalizers: string[]): Promise<boolean> {
  const { resourceVersion } = pass.context.kube.latest(kind, object).metadata
  return pass.writeObject(() =>
    pass.context.kube.patch(addressOf(kind, object), { metadata: { resourceVersion, finalizers } }),
  )
}

/** Returns the names of the objects that should have got one and did not. */
export async function addFinalizers(pass: Pass, subjects: Subject[]): Promise<Set<string>> {
  const [usual] = pass.scope.target.controller.finalizers ?? []
  if (!usual) return new Set()
  const ours = ({ finalizer = usual }: Subject) => finalizer
  const bare = subjects.filter(
    (subject) =>
      subject.managed && !isTerminating(subject.object) && !finalizersOf(pass, subject).includes(ours(subject)),
  )
  const added = await inParallel(bare, (subject) =>
    setFinalizers(pass, subject, [...finalizersOf(pass, subject), ours(subject)]),
  )
  return new Set(bare.filter((_, i) => !added[i]).map(nameOf))
}

/** A soft-deleted resource is the table's business from then on, and holds up no deletion. */
const holdsItsOwner = ({ origin, standbyFor, state, purgeAt, removal }: ResourceRecord): boolean =>
  (origin ?? standbyFor) !== undefined && removal !== 'retain' && state !== 'soft-deleted' && purgeAt === undefined

export async function removeFinalizers(
  pass: Pass,
  subjects: Subject[],
  desired: Map<string, DesiredResource>,
): Promise<void> {
  const ours = pass.scope.target.controller.finalizers ?? []
  const leaving = subjects.filter((subject) => !subject.managed && hasOurs(pass, subject))
  if (leaving.length === 0) return

  const blocking = pass.records.resources().filter(holdsItsOwner)
  const owners = new Set(blocking.flatMap(({ owner }) => (owner ? [refName(owner)] : [])))
  const isBehind = (id: string): boolean => {
    const record = pass.records.get(id)
    if (!record || !holdsItsOwner(record)) return false
    const next = desired.get(id)
    // What is refused for another object's sake must not strand this one.
    const refused = record.failure?.kind === 'invalid' || record.failure?.kind === 'conflict'
    return !next || (next.hash !== undefined && next.hash !== record.specHash && !refused)
  }
  const free = leaving.filter((subject) => !owners.has(nameOf(subject)) && !subject.waitsFor?.some(isBehind))
  const others = (subject: Subject) => finalizersOf(pass, subject).filter((name) => !ours.includes(name))
  await inParallel(free, (subject) => setFinalizers(pass, subject, others(subject)))
}
