import { addressOf, isTerminating, refName, refTo, type ResourceRecord, type Subject } from '../../contract/index.ts'
import { inParallel } from '../../support/batches.ts'
import type { Pass } from './pass.ts'
import type { DesiredResource } from '../records/record.ts'

const finalizersOf = (pass: Pass, { kind, object }: Subject): string[] =>
  pass.context.kube.latest(kind, object).metadata.finalizers ?? []

function setFinalizers(pass: Pass, { kind, object }: Subject, finalizers: string[]): Promise<boolean> {
  const { resourceVersion } = pass.context.kube.latest(kind, object).metadata
  return pass.writeObject(() =>
    pass.context.kube.patch(addressOf(kind, object), { metadata: { resourceVersion, finalizers } }),
  )
}

export async function addFinalizers(pass: Pass, subjects: Subject[]): Promise<void> {
  const [ours] = pass.scope.target.controller.finalizers ?? []
  if (!ours) return
  const bare = subjects.filter(
    (subject) => subject.managed && !isTerminating(subject.object) && !finalizersOf(pass, subject).includes(ours),
  )
  await inParallel(bare, (subject) => setFinalizers(pass, subject, [...finalizersOf(pass, subject), ours]))
}

/** A soft-deleted resource is the table's business from then on, and holds up no deletion. */
const holdsItsOwner = ({ origin, state, purgeAt, removal }: ResourceRecord): boolean =>
  origin !== undefined && removal !== 'retain' && state !== 'soft-deleted' && purgeAt === undefined

export async function removeFinalizers(
  pass: Pass,
  subjects: Subject[],
  desired: Map<string, DesiredResource>,
): Promise<void> {
  const ours = pass.scope.target.controller.finalizers ?? []
  const leaving = subjects.filter(
    (subject) => !subject.managed && finalizersOf(pass, subject).some((name) => ours.includes(name)),
  )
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
  const free = leaving.filter(
    ({ object, waitsFor }) => !owners.has(refName(refTo(object))) && !waitsFor?.some(isBehind),
  )
  const others = (subject: Subject) => finalizersOf(pass, subject).filter((name) => !ours.includes(name))
  await inParallel(free, (subject) => setFinalizers(pass, subject, others(subject)))
}
