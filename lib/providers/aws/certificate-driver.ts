import {
  asFailure,
  cloudType,
  Failure,
  type Context,
  type Item,
  type Observation,
  type Operation,
  type Outcome,
  type Typed,
} from '../../contract/index.ts'
import { eachAlone, inParallel } from '../../support/batches.ts'
import { DAY, SECOND, timestamp } from '../../support/time.ts'
import {
  mayStillAppear,
  observed,
  outputsOf,
  pollDelay,
  refusal,
  unfinished,
  type CertificateOutputs,
  type CertificateService,
  type CertificateSpec,
  type Listed,
} from '../certificate.ts'
import { domainsOf, outputsFrom, ownerTagIn, requestFor } from './acm-certificate.ts'
import type { Acm } from './acm.ts'
import type { Summary } from './replies.ts'

export const ACM_CERTIFICATE: Typed<CertificateOutputs> = 'acm-certificate'
export const acmCertificateType = cloudType(ACM_CERTIFICATE, 'certificate', 'Certificate')

/** ACM takes five to ten calls a second. */
const CONCURRENCY = 2
/** Renewal starts this long before a certificate expires, at the earliest, and only a description shows it failing. */
const RENEWAL = 60 * DAY
/** How many unknown certificates one routine look asks about. */
const MOST_ENQUIRIES = 50

type Certificate = Item<CertificateSpec, CertificateOutputs>

/** A listing cannot be filtered by tag, so the certificates for the same domains are asked one by one. */
async function search(acm: Acm, { name, spec, record }: Certificate, context: Context): Promise<string[]> {
  const domains = spec?.domains ?? record?.hosts ?? []
  const arns: string[] = []
  for (const { CertificateArn, DomainName } of (await acm.list(context)).values()) {
    if (DomainName && !domains.includes(DomainName)) continue
    if (ownerTagIn(await acm.tags(context, CertificateArn))?.name === name) arns.push(CertificateArn)
  }
  return arns
}

function isUnchanged({ status, expireTime }: CertificateOutputs, summary: Summary | undefined, now: number): boolean {
  const expiry = summary?.NotAfter?.getTime() ?? 0
  const stillIssued = status === 'Active' && summary?.Status === 'ISSUED'
  return stillIssued && timestamp(expiry) === expireTime && expiry - now > RENEWAL
}

async function read(acm: Acm, item: Certificate, context: Context): Promise<CertificateOutputs | undefined> {
  const outputs = outputsOf(item.record)
  const { reference } = outputs
  if (reference && context.sweeping && isUnchanged(outputs, (await acm.list(context)).get(reference), context.now()))
    return outputs
  for (const arn of reference ? [reference] : await search(acm, item, context)) {
    const detail = await acm.describe(context, arn)
    if (detail) return outputsFrom(detail)
  }
  return undefined
}

async function observe(acm: Acm, item: Certificate, context: Context): Promise<Observation<CertificateOutputs>> {
  const seen = await read(acm, item, context)
  const now = context.now()
  if (seen) return { ...observed(item, seen, now), ownership: 'ours', matches: true }
  const outputs = outputsOf(item.record)
  // Without an ARN, repeating the request under its token is the quickest way to learn it.
  const mustWait = outputs.reference !== undefined || !item.spec
  if (mustWait && mayStillAppear(outputs, now)) return unfinished(outputs, pollDelay(item.record, now))
  return { absent: true, outputs: { requestedAt: now, refusals: outputs.refusals } }
}

async function apply(
  acm: Acm,
  write: Operation<CertificateSpec>,
  context: Context,
): Promise<Outcome<CertificateOutputs>> {
  const outputs = outputsOf(write.record)
  if (write.action === 'delete') {
    const failure = await acm.delete(context, outputsOf(write.found).reference ?? '').catch(asFailure)
    return failure ? refusal(failure, outputs) : 'gone'
  }
  const reference = await acm.request(context, requestFor(write.name, write.spec, write.record.token)).catch(asFailure)
  return reference instanceof Failure ? refusal(reference, outputs) : unfinished({ ...outputs, reference }, SECOND)
}

async function list(acm: Acm, context: Context, known?: Set<string | undefined>): Promise<Listed[]> {
  const arns = [...(await acm.list(context)).values()]
    .filter(({ Type, CertificateArn }) => Type !== 'IMPORTED' && !known?.has(CertificateArn))
    .sort((a, b) => Number(b.CreatedAt ?? 0) - Number(a.CreatedAt ?? 0))
    .map(({ CertificateArn }) => CertificateArn)
  const later = new Set(known && arns.filter((arn) => !acm.knowsTags(arn)).slice(MOST_ENQUIRIES))
  const enquire = async (arn: string): Promise<Listed[]> => {
    const tagged = later.has(arn) ? undefined : ownerTagIn(await acm.tags(context, arn))
    const detail = tagged && (await acm.describe(context, arn))
    return detail ? [{ ...tagged, domains: domainsOf(detail), outputs: outputsFrom(detail) }] : []
  }
  return (await inParallel(arns, enquire, CONCURRENCY)).flat()
}

/** Public ACM certificates, validated by DNS. ACM chooses the ARN, so our name for each is in its tags. */
export function acmCertificates(acm: Acm): CertificateService {
  const inspect: CertificateService['inspect'] = (items, context) =>
    eachAlone(items, (item) => observe(acm, item, context), CONCURRENCY)
  return {
    inspect,
    driver: {
      ...acmCertificateType,
      account: acm.account,
      observe: inspect,
      apply: (writes, context) => eachAlone(writes, (write) => apply(acm, write, context), CONCURRENCY),
    },
    list: (context, known) => list(acm, context, known),
  }
}
