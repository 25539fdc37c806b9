import type { Records, Step } from '../../contract/index.ts'
import { hasFailed, outputsOf } from '../../providers/certificate.ts'
import { VALIDATION } from '../../providers/validation-driver.ts'
import { unique } from '../../support/collections.ts'
import { timestamp } from '../../support/time.ts'
import { later, removalsOf } from '../../support/upcoming.ts'
import type { Attachment } from './attachment.ts'
import type { CertificateHistory } from './history.ts'
import { providerOf } from './providers.ts'
import { referenceOf } from './records.ts'
import type { Generation } from './succession.ts'

type Histories = Map<string, CertificateHistory>

/** The certificate that the object asks for, unless it has been refused or has failed for good. */
function promising({ current }: CertificateHistory): Generation | undefined {
  const { failure } = current?.record ?? {}
  const refused = failure?.kind === 'invalid' || failure?.kind === 'conflict'
  return refused || hasFailed(outputsOf(current?.record)) ? undefined : current
}

const retirement = ({ notes: { retireAt } }: Generation): string =>
  retireAt
    ? `at ${timestamp(retireAt)}, when the overlap ends`
    : 'once its replacement is active and the overlap has ended'

const validatedAt = (domain: string): string => domain.replace(/^\*\./, '')

/** ACM chooses the first label of a validation record, and tells it only after the request. */
function validations(histories: CertificateHistory[], records: Records): Step[] {
  const covered = new Set(records.ofType(VALIDATION).flatMap(({ hosts = [] }) => hosts))
  return histories.flatMap((history) => {
    const current = promising(history)
    if (!current || providerOf(current) !== 'acm' || current.record?.state === 'active') return []
    const domains = unique(current.domains.map(validatedAt)).filter((it) => !covered.has(it))
    for (const domain of domains) covered.add(domain)
    const record = (domain: string) => ({ type: VALIDATION, name: `_<token>.${domain}`, owner: current.record?.owner })
    return domains.map((domain) => later('create', record(domain), 'once ACM has named it, unless it exists'))
  })
}

function retirements(histories: CertificateHistory[], records: Records, softDeleteGrace: number): Step[] {
  const retiring = histories.filter(promising).flatMap(({ predecessors = [] }) => predecessors)
  const staying = histories
    .flatMap(({ current, predecessors = [] }) => (current ? [current, ...predecessors] : []))
    .filter((generation) => !retiring.includes(generation) && providerOf(generation) === 'acm')
  const validated = new Set(staying.flatMap(({ domains }) => domains.map(validatedAt)))
  const spare = records
    .ofType(VALIDATION)
    .filter(({ name }) => retiring.some(({ record }) => outputsOf(record).validation?.some((it) => it.name === name)))
    .filter(({ hosts = [] }) => !hosts.some((host) => validated.has(host)))
  return [
    ...retiring.flatMap((one) => removalsOf(one.record ? [one.record] : [], softDeleteGrace, retirement(one))),
    ...removalsOf(spare, softDeleteGrace, 'once the certificate that it validates has been replaced'),
  ]
}

/** One step for each Ingress, which names the first thing that it waits for. */
function reattachment({ resource, names, provider, attached, waiting }: Attachment, histories: Histories): Step[] {
  for (const name of names) {
    const history = histories.get(name)
    const current = history && promising(history)
    if (!current) continue
    const isThere = ({ record }: Generation) => !!record && attached.includes(referenceOf(record))
    if (providerOf(current) === provider.name && !isThere(current) && !waiting.includes(name)) {
      const event = provider.name === 'acm' ? 'is issued' : 'exists'
      return [later('update', resource, `to attach the certificate of ${name}, once it ${event}`)]
    }
    const leaving = history.predecessors?.find(isThere)
    if (leaving)
      return [later('update', resource, `to detach the former certificate of ${name}, ${retirement(leaving)}`)]
  }
  return []
}

/** What later passes will do, as certificates are issued and overlaps end. */
export function upcoming(histories: Histories, attachments: Attachment[], records: Records, softDeleteGrace: number) {
  return [
    ...validations([...histories.values()], records),
    ...attachments.flatMap((attachment) => reattachment(attachment, histories)),
    ...retirements([...histories.values()], records, softDeleteGrace),
  ]
}
