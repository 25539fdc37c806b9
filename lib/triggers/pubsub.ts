import type { Change } from '../contract/index.ts'
import { isPlainObject } from '../support/hash.ts'
import { WRITE_VERBS } from './audit.ts'
import { BadDelivery, changeFrom, field, isOurAgent, readEach, type Parsed } from './change.ts'
import { parseItem } from './json.ts'

/** gRPC's codes for a request that was refused. After any other, such as a timeout, it may have been committed. */
const REFUSED: unknown[] = [3, 5, 6, 7, 8, 9, 10, 16]
const NAMESPACE_SUBRESOURCES = ['status', 'finalize']

/** `<group>/<version>[/namespaces/<namespace>]/<plural>[/<name>[/<subresource>]]` */
function parseResourceName(resourceName: string): Record<string, string | undefined> {
  const [group, , ...path] = resourceName.split('/', 8)
  const [first, namespace, third] = path
  const scoped = first === 'namespaces' && third !== undefined && !NAMESPACE_SUBRESOURCES.includes(third)
  const [resource, name, subresource] = scoped ? path.slice(2) : path
  return { group: group === 'core' ? '' : group, resource, name, subresource, ...(scoped && { namespace }) }
}

function readLogEntry(cluster: string, entry: unknown): Change[] | undefined {
  const payload = field(entry, 'protoPayload')
  const [method, resourceName] = [field(payload, 'methodName'), field(payload, 'resourceName')]
  if (typeof method !== 'string' || typeof resourceName !== 'string') return undefined
  const verb = method.slice(method.lastIndexOf('.') + 1)
  if (
    !WRITE_VERBS.includes(verb) ||
    REFUSED.includes(field(field(payload, 'status'), 'code')) ||
    isOurAgent(field(field(payload, 'requestMetadata'), 'callerSuppliedUserAgent'))
  )
    return []
  const named = parseResourceName(resourceName)
  const generated = verb === 'create' ? field(field(field(payload, 'response'), 'metadata'), 'name') : undefined
  const cause = field(field(entry, 'operation'), 'id') ?? field(entry, 'insertId')
  const user = field(field(payload, 'authenticationInfo'), 'principalEmail')
  const change = changeFrom(cluster, { ...named, name: generated ?? named.name, cause, user })
  return change && [verb.startsWith('delete') ? { ...change, deleted: true } : change]
}

/** A Pub/Sub push of one GKE audit log entry. A bad entry is skipped: refused, it would be sent again for days. */
export function readPush(cluster: string, body: unknown): Parsed {
  const message = field(body, 'message')
  if (!isPlainObject(message)) throw new BadDelivery('Expected a Pub/Sub push, with a "message"')
  return readEach([message.data], (data) =>
    typeof data === 'string' ? readLogEntry(cluster, parseItem(Buffer.from(data, 'base64').toString())) : undefined,
  )
}
