import type { Change } from '../contract/index.ts'
import { BadDelivery, changeFrom, field, isOurAgent, readEach, type Parsed } from './change.ts'

export const WRITE_VERBS = ['create', 'update', 'patch', 'delete', 'deletecollection']

function changedNothing(event: unknown): boolean {
  const code = field(field(event, 'responseStatus'), 'code')
  const uri = field(event, 'requestURI')
  return (
    field(event, 'stage') === 'RequestReceived' ||
    // A write that timed out may still have been committed, so only a 4xx is a failure for certain.
    (typeof code === 'number' && code >= 400 && code < 500) ||
    (typeof uri === 'string' && /[?&]dryRun=All(&|$)/.test(uri)) ||
    // A kubelet asks for one whenever a pod starts, and every hour after.
    field(field(event, 'objectRef'), 'subresource') === 'token' ||
    isOurAgent(field(event, 'userAgent'))
  )
}

function userOf(event: unknown): unknown {
  const [user, impersonated] = ['user', 'impersonatedUser'].map((name) => field(field(event, name), 'username'))
  return typeof user === 'string' && typeof impersonated === 'string' ? `${user} as ${impersonated}` : user
}

/** One `audit.k8s.io` Event. `undefined` when it is not one. */
export function readAuditEvent(cluster: string, event: unknown): Change[] | undefined {
  const verb = field(event, 'verb')
  const ref = field(event, 'objectRef')
  if (typeof verb !== 'string') return undefined
  if (!WRITE_VERBS.includes(verb) || ref === undefined || changedNothing(event)) return []
  // A create by generateName has its name only in the response, and only above the Metadata level.
  const generated = verb === 'create' ? field(field(field(event, 'responseObject'), 'metadata'), 'name') : undefined
  const change = changeFrom(cluster, {
    group: field(ref, 'apiGroup'),
    resource: field(ref, 'resource'),
    namespace: field(ref, 'namespace'),
    name: field(ref, 'name') ?? generated,
    subresource: field(ref, 'subresource'),
    cause: field(event, 'auditID'),
    user: userOf(event),
  })
  return change && [verb.startsWith('delete') ? { ...change, deleted: true } : change]
}

/** The body that an API server's audit webhook sends. */
export function readAuditBatch(cluster: string, body: unknown): Parsed {
  const items = field(body, 'items')
  if (!Array.isArray(items)) throw new BadDelivery('Expected an audit EventList, with an "items" array')
  return readEach(items, (event) => readAuditEvent(cluster, event))
}
