import { groupOf, MANAGER, type Change, type Kind } from '../contract/index.ts'
import { isPlainObject } from '../support/hash.ts'
import { BadDelivery, changeFrom, field, readEach, type Parsed } from './change.ts'
import { parseItem } from './json.ts'

export interface EventSource {
  cluster: string
  /** Events name kinds, and changes name resources. A kind that is not among these does not matter. */
  watched: Kind[]
}

/** An object, or a reference to one. */
function readReference({ cluster, watched }: EventSource, ref: unknown, cause: unknown): Change[] | undefined {
  const [kind, apiVersion] = [field(ref, 'kind'), field(ref, 'apiVersion')]
  if (typeof kind !== 'string') return undefined
  // Some components leave the version out of their Events.
  const group = typeof apiVersion === 'string' && apiVersion ? groupOf(apiVersion) : undefined
  const known = watched.find((own) => own.kind === kind && own.group === (group ?? own.group))
  if (!known) return []
  const names = field(ref, 'metadata') ?? ref
  const namespace = known.namespaced ? field(names, 'namespace') : undefined
  const change = changeFrom(cluster, { ...known, namespace, name: field(names, 'name'), cause })
  return change && [change]
}

const subjectOf = (event: unknown): unknown => field(event, 'involvedObject') ?? field(event, 'regarding')

function readKubeEvent(source: EventSource, event: unknown): Change[] | undefined {
  // An Event of ours that woke the key which sent it could go round for ever.
  const reporters = [
    field(field(event, 'source'), 'component'),
    field(event, 'reportingComponent'),
    field(event, 'reportingController'),
  ]
  if (reporters.some((name) => typeof name === 'string' && name.split('/', 1)[0] === MANAGER)) return []
  return readReference(source, subjectOf(event), field(field(event, 'metadata'), 'uid'))
}

function readCloudEvent(source: EventSource, event: Record<string, unknown>): Change[] | undefined {
  const { id, type, kind, apiversion: apiVersion, namespace, name, data_base64: encoded } = event
  const data = typeof encoded === 'string' ? parseItem(Buffer.from(encoded, 'base64').toString()) : event.data
  if (subjectOf(data)) return readKubeEvent(source, data)
  const changes = readReference(source, field(data, 'kind') ? data : { kind, apiVersion, namespace, name }, id)
  const deleted = typeof type === 'string' && type.endsWith('.delete')
  return deleted ? changes?.map((change) => ({ ...change, deleted })) : changes
}

/** Kubernetes Events and CloudEvents, alone or in a list. In binary mode a CloudEvent's attributes are headers. */
export function readEvents(source: EventSource, body: unknown, headers: Record<string, unknown> = {}): Parsed {
  const attributes = Object.entries(headers).flatMap(([name, value]) =>
    name.startsWith('ce-') ? [[name.slice(3), value] as const] : [],
  )
  const sent = headers['ce-specversion'] ? { ...Object.fromEntries(attributes), data: body } : body
  if (!isPlainObject(sent) && !Array.isArray(sent))
    throw new BadDelivery('Expected a Kubernetes Event or a CloudEvent, or a list of them')
  const list = field(sent, 'items') ?? sent
  return readEach(Array.isArray(list) ? list : [sent], (item) =>
    isPlainObject(item) && item.specversion ? readCloudEvent(source, item) : readKubeEvent(source, item),
  )
}
