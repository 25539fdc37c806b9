import { randomUUID } from 'node:crypto'
import {
  asFailure,
  cloudType,
  Failure,
  type Context,
  type Found,
  type Item,
  type Observation,
  type Operation,
  type Outcome,
  type Typed,
} from '../../contract/index.ts'
import { eachAlone } from '../../support/batches.ts'
import { SECOND } from '../../support/time.ts'
import {
  mayStillAppear,
  observed,
  outputsOf,
  pollDelay,
  refusal,
  sameDomains,
  unfinished,
  type CertificateOutputs,
  type CertificateService,
  type CertificateSpec,
  type Listed,
  type Provenance,
} from '../certificate.ts'
import { ignoring, NOT_FOUND } from '../failures.ts'
import type { Compute } from './compute.ts'
import { ALREADY_EXISTS, operationFailure } from './errors.ts'
import type { ComputeOperation, SslCertificate } from './replies.ts'
import { descriptionFor, listed } from './ssl-certificate.ts'

export const COMPUTE_CERTIFICATE: Typed<CertificateOutputs> = 'compute-certificate'
export const computeCertificateType = cloudType(COMPUTE_CERTIFICATE, 'certificate', 'Certificate')

/** Up to this many certificates are read one by one; more are cheaper to list. */
const MOST_LOOKUPS = 4

type Certificate = Item<CertificateSpec, CertificateOutputs>

/** Reading the certificate settles these two, and anything else is a refusal. */
function failureOf(operation: ComputeOperation): Failure | undefined {
  const failure = operationFailure(operation)
  const moot = failure?.reason === (operation.operationType === 'delete' ? NOT_FOUND : ALREADY_EXISTS)
  return moot ? undefined : failure
}

/** What an operation under way says of the certificate. No answer means: read the certificate itself. */
async function follow(
  compute: Compute,
  item: Certificate,
  context: Context,
): Promise<Found<CertificateOutputs> | Failure | undefined> {
  const outputs = outputsOf(item.record)
  const operation = outputs.operation && (await compute.operation(context, outputs.operation))
  if (!operation) return undefined
  if (operation.status !== 'DONE' && !operationFailure(operation))
    return unfinished(outputs, operation.operationType === 'delete' ? SECOND : pollDelay(item.record, context.now()))
  if (!context.sweeping) compute.forget(context, item.name)
  const failure = failureOf(operation)
  const stillMatters = (operation.operationType === 'delete') === (item.spec === undefined)
  return failure && stillMatters ? refusal(failure, outputs) : undefined
}

function ownershipOf({ record, spec }: Certificate, { ownerTag, domains }: Listed): Found['ownership'] {
  if (spec && !sameDomains(spec.domains, domains)) return 'foreign'
  // Any owner tag will do: the name was derived from this cluster's identity, or listed with this cluster's tag.
  if (ownerTag) return 'ours'
  const provenance = (spec?.provenance ?? record?.notes?.provenance) as Provenance | undefined
  return provenance === 'inherited' || (provenance === 'borrowed' && spec) ? 'adoptable' : 'foreign'
}

function judge(item: Certificate, live: SslCertificate | undefined, now: number): Observation<CertificateOutputs> {
  const outputs = outputsOf(item.record)
  if (live) {
    const certificate = listed(live)
    const ownership = ownershipOf(item, certificate)
    const detail = ownership === 'foreign' ? `The SslCertificate ${item.name} exists and is not ours` : undefined
    return { ...observed(item, certificate.outputs, now), ownership, matches: true, detail }
  }
  // The reply to its insert was lost, so there is no operation to ask.
  const unanswered = !outputs.operation && !outputs.reference && mayStillAppear(outputs, now)
  if (!item.spec && unanswered) return unfinished(outputs, 10 * SECOND)
  return { absent: true, outputs: { requestedAt: now, refusals: outputs.refusals } }
}

/**
 * A certificate on record is absent only when the listing and a read by name agree. A listing can be short, and a read
 * gets the same 404 when the whole project cannot be found.
 */
async function read(compute: Compute, { name, record }: Certificate, context: Context, listFirst: boolean) {
  const inListing = async () => (await compute.list(context)).get(name)
  if (listFirst) return (await inListing()) ?? (record?.origin ? compute.get(context, name) : undefined)
  return (await compute.get(context, name)) ?? (outputsOf(record).reference ? inListing() : undefined)
}

async function observe(
  compute: Compute,
  items: Certificate[],
  context: Context,
  isLeaving: (item: Certificate) => boolean,
): Promise<Observation<CertificateOutputs>[]> {
  const answers = await eachAlone(items, (item) => follow(compute, item, context))
  const many = context.sweeping || answers.filter((answer) => !answer).length > MOST_LOOKUPS
  // What is to be deleted has gone with its project.
  const find = (item: Certificate) =>
    read(compute, item, context, many).catch(ignoring(...(isLeaving(item) ? [NOT_FOUND] : [])))
  return eachAlone(
    [...items.entries()],
    async ([i, item]) => answers[i] ?? judge(item, await find(item), context.now()),
  )
}

function start(compute: Compute, write: Operation<CertificateSpec>, context: Context) {
  if (write.action === 'delete') return compute.delete(context, write.name, randomUUID())
  const { domains, mark } = write.spec
  const certificate = { name: write.name, description: descriptionFor(mark), domains }
  return compute.insert(context, certificate, write.record.token)
}

async function apply(
  compute: Compute,
  write: Operation<CertificateSpec>,
  context: Context,
): Promise<Outcome<CertificateOutputs>> {
  const outputs = outputsOf(write.record)
  const operation = await start(compute, write, context).catch(asFailure)
  if (!operation) return 'gone'
  if (operation instanceof Failure) return refusal(operation, outputs)
  const failure = failureOf(operation)
  if (failure) return refusal(failure, outputs)
  if (operation.status === 'DONE' && write.action === 'delete') return 'gone'
  return unfinished({ ...outputs, operation: operation.name }, operation.status === 'DONE' ? SECOND / 4 : SECOND)
}

/** Google-managed certificates. They cannot be edited, so there is only create and delete, each through an operation. */
export function computeCertificates(compute: Compute): CertificateService {
  return {
    driver: {
      ...computeCertificateType,
      account: compute.account,
      observe: (items, context) => observe(compute, items, context, ({ spec }) => !spec),
      apply: (writes, context) => eachAlone(writes, (write) => apply(compute, write, context)),
    },
    inspect: (items, context) => observe(compute, items, context, () => false),
    list: async (context) => [...(await compute.list(context)).values()].map(listed),
  }
}
