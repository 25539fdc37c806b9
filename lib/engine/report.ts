import { randomBytes } from 'node:crypto'
import {
  addressOf,
  Failure,
  idOf,
  MANAGER,
  refName,
  refTo,
  type KubeEvent,
  type KubeObject,
  type Report,
  type ResourceRecord,
} from '../contract/index.ts'
import { EVENT } from '../kube/kinds.ts'
import { all, inParallel } from '../support/batches.ts'
import { groupBy } from '../support/collections.ts'
import { digest, isPlainObject, same } from '../support/hash.ts'
import { timestamp } from '../support/time.ts'
import { NOTICE } from './ledger.ts'
import type { Pass } from './pass.ts'
import { newRecord } from './want.ts'

const MOST_NOTICES = 20

/** What has been told about one object. */
export type Told = {
  uid?: string
  notices?: { type: KubeEvent['type']; reason: string; message: string }[]
  /** Set when the server pruned part of our status: the hash of what we sent and what became of it. */
  pruned?: string
}

/** Whether a merge patch would leave the value as it is. */
function isApplied(patch: unknown, live: unknown): boolean {
  if (patch === undefined) return true
  if (!isPlainObject(patch)) return same(patch, live)
  return Object.entries(patch).every(([field, value]) =>
    isApplied(value, isPlainObject(live) ? live[field] : undefined),
  )
}

/** Answers what to remember as `pruned`. */
async function writeStatus(pass: Pass, { kind, object, status }: Report, told: Told): Promise<string | undefined> {
  const { kube } = pass.context
  const live = kube.latest(kind, object).status
  if (isApplied(status, live)) return undefined
  const redacted = JSON.parse(JSON.stringify(status), (_, value: unknown) =>
    typeof value === 'string' ? pass.scope.runtime.secrets.redact(value) : value,
  ) as unknown
  if (told.pruned === digest([status, live])) return told.pruned

  let written: KubeObject | undefined
  await pass.attempt(async () => {
    const subresource = (await kube.serves(kind, 'status')) ? 'status' : undefined
    written = await kube.patch(
      addressOf(kind, object),
      { metadata: { uid: object.metadata.uid }, status: redacted },
      subresource,
    )
  })
  return written && !isApplied(status, written.status) ? digest([status, written.status]) : undefined
}

function sendEvent(pass: Pass, object: KubeObject, event: KubeEvent): Promise<boolean> {
  const now = timestamp(pass.context.now())
  const stem = object.metadata.name
    .slice(0, 200)
    .replace(/[^a-z0-9]+/g, '-')
    .replace(/^-|-$/g, '')
  const metadata = {
    namespace: object.metadata.namespace ?? 'default',
    name: `${stem}.${randomBytes(8).toString('hex')}`,
  }
  const body = {
    metadata,
    ...event,
    involvedObject: { apiVersion: object.apiVersion, ...refTo(object) },
    source: { component: MANAGER },
    reportingComponent: `${MANAGER}/${pass.key.controller}`,
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  }
  return pass.attempt(() =>
    pass.context.kube.create({ kind: EVENT, ...metadata }, body).catch((error: unknown) => {
      // A namespace that is going takes no new objects.
      const going = error instanceof Failure && (error.status === 404 || error.message.includes('being terminated'))
      if (!going) throw error
    }),
  )
}

async function tell(pass: Pass, name: string, report: Report): Promise<ResourceRecord | undefined> {
  const { object } = report
  const record = pass.ledger.get(idOf({ type: NOTICE, name }))
  const told: Told = record?.outputs.uid === object.metadata.uid ? record.outputs : {}
  const printable = (event: KubeEvent) => ({ ...event, message: pass.printable(event.message) })
  const standing = [...new Map(report.notices?.map((notice) => [notice.reason + notice.message, notice])).values()]

  const [pruned, notices] = await all([
    writeStatus(pass, report, told),
    all(
      standing
        .slice(0, MOST_NOTICES)
        .map(printable)
        .map(async (notice) => {
          const known = told.notices?.some((sent) => same(sent, notice))
          return known || (await sendEvent(pass, object, notice)) ? [notice] : []
        }),
    ),
    all((report.events ?? []).map((event) => sendEvent(pass, object, printable(event)))),
  ])
  if (!pruned && notices.flat().length === 0) return undefined
  const outputs: Told = { uid: object.metadata.uid, notices: notices.flat(), pruned }
  return { ...(record ?? newRecord({ type: NOTICE, name }, pass.now)), state: 'active', owner: refTo(object), outputs }
}

const merged = (reports: Report[]): Report =>
  reports.reduce((a, b) => ({
    ...a,
    status: a.status || b.status ? { ...a.status, ...b.status } : undefined,
    notices: [...(a.notices ?? []), ...(b.notices ?? [])],
    events: [...(a.events ?? []), ...(b.events ?? [])],
  }))

/** Writes status and Events, but only what has not been said yet. */
export async function publish(pass: Pass, reports: Report[]): Promise<void> {
  const { kube } = pass.context
  const hasNews = ({ kind, object, status, notices, events }: Report) =>
    !!notices?.length || !!events?.length || !isApplied(status, kube.latest(kind, object).status)
  const byObject = groupBy(reports.filter(hasNews), ({ object }) => refName(refTo(object)))
  const records = (await inParallel([...byObject], ([name, own]) => tell(pass, name, merged(own)))).filter(
    (record) => !!record,
  )
  const current = new Set(records.map(({ name }) => name))
  await pass.ledger.save(records)
  await pass.ledger.remove(pass.ledger.ofType(NOTICE).filter(({ name }) => !current.has(name)))

  if (pass.scope.dry) return
  for (const measurement of reports.flatMap(({ measurements }) => measurements ?? [])) {
    pass.scope.runtime.meter.record({ ...measurement, labels: { ...measurement.labels, cluster: pass.key.cluster } })
  }
}
