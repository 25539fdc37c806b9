import { MANAGER, suppressedOn, type Change, type KubeObject, type Problem } from '../contract/index.ts'
import { unique } from '../support/collections.ts'
import { oneLine, plain, sentence } from '../support/text.ts'
import { BadDelivery, changeFrom, field, readEach, type Parsed } from './change.ts'

// The API server passes on 4,096 characters for a request, and other webhooks share them.
const MOST_WARNINGS = 6
const LONGEST_WARNING = 500

export interface Review extends Parsed {
  uid: string
  dryRun: boolean
  object?: KubeObject
}

const isDryRun = (request: unknown): boolean => field(request, 'dryRun') === true
const isOurs = (request: unknown): boolean => field(field(request, 'options'), 'fieldManager') === MANAGER

function readRequest(cluster: string, request: unknown): Change[] | undefined {
  const operation = field(request, 'operation')
  if (isOurs(request) || operation === 'CONNECT' || isDryRun(request)) return []
  // A generated name is only in the object, and a name in a `deletecollection` only in the old one.
  const names = [request, ...['object', 'oldObject'].map((side) => field(field(request, side), 'metadata'))]
  const change = changeFrom(cluster, {
    group: field(field(request, 'resource'), 'group'),
    resource: field(field(request, 'resource'), 'resource'),
    namespace: field(request, 'namespace'),
    name: names.map((holder) => field(holder, 'name')).find(Boolean),
    subresource: field(request, 'subResource'),
    cause: field(request, 'uid'),
    user: field(field(request, 'userInfo'), 'username'),
  })
  return change && [{ ...change, early: true, ...(operation === 'DELETE' && { deleted: true }) }]
}

/** The object that is being written, unless only its status is, or it is on its way out. */
function writtenIn(request: unknown): KubeObject | undefined {
  const object = field(request, 'object')
  const isLeaving = field(field(object, 'metadata'), 'deletionTimestamp')
  return !object || isLeaving || isOurs(request) || field(request, 'subResource') ? undefined : (object as KubeObject)
}

export function readAdmissionReview(cluster: string, body: unknown): Review {
  const request = field(body, 'request')
  const uid = field(request, 'uid')
  if (typeof uid !== 'string') throw new BadDelivery('Expected an AdmissionReview, with "request.uid"')
  return {
    ...readEach([request], (item) => readRequest(cluster, item)),
    uid,
    dryRun: isDryRun(request),
    object: writtenIn(request),
  }
}

/** The API server drops a warning that has a control character. */
function warningOf({ code, field: path, message, fix }: Problem): string {
  const where = path && !message.includes(path) ? `${path}: ` : ''
  const text = `${MANAGER} (${code}): ${where}${sentence(message)}${fix ? ` Fix: ${sentence(fix)}` : ''}`
  return oneLine(plain(text), LONGEST_WARNING).toWellFormed()
}

/** Errors come first, since the rest may not fit. */
export function warningsAbout(object: KubeObject, problems: Problem[]): string[] {
  const suppressed = suppressedOn(object)
  const told = ['error', 'warning'].flatMap((level) =>
    problems.filter(({ code, severity }) => severity === level && !suppressed.includes(code)),
  )
  const warnings = unique(told.map(warningOf))
  const more = `${MANAGER}: and ${warnings.length - MOST_WARNINGS} more. "gatehouse check" lists them all.`
  return warnings.length > MOST_WARNINGS ? [...warnings.slice(0, MOST_WARNINGS), more] : warnings
}

/** It allows, whatever becomes of the change. */
export const admissionReply = (uid: string, warnings: string[]): object => ({
  apiVersion: 'admission.k8s.io/v1',
  kind: 'AdmissionReview',
  response: { uid, allowed: true, ...(warnings.length > 0 && { warnings }) },
})
