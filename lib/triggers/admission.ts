import { MANAGER, type Change } from '../contract/index.ts'
import { BadDelivery, changeFrom, field, readEach, type Parsed } from './change.ts'

function readRequest(cluster: string, request: unknown): Change[] | undefined {
  const operation = field(request, 'operation')
  const ours = field(field(request, 'options'), 'fieldManager') === MANAGER
  if (ours || operation === 'CONNECT' || field(request, 'dryRun') === true) return []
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

/** An AdmissionReview, and the reply to it, which is the same whatever becomes of the change. */
export function readAdmissionReview(cluster: string, body: unknown): Parsed & { reply: object } {
  const request = field(body, 'request')
  const uid = field(request, 'uid')
  if (typeof uid !== 'string') throw new BadDelivery('Expected an AdmissionReview, with "request.uid"')
  return {
    ...readEach([request], (item) => readRequest(cluster, item)),
    reply: { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: { uid, allowed: true } },
  }
}
