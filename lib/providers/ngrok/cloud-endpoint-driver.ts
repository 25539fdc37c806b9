import { parse } from 'yaml'
import {
  cloudType,
  type Context,
  type Driver,
  type Item,
  type Observation,
  type Operation,
  type Outcome,
  type ResourceRecord,
  type Typed,
} from '../../contract/index.ts'
import { eachAlone } from '../../support/batches.ts'
import { canonical, digest, same } from '../../support/hash.ts'
import type { Endpoint, NgrokApi } from './api.ts'
import { BEFORE_CREATING } from './collection.ts'
import { isInternal, originOf, portOf, satisfies } from './url.ts'

export const CLOUD_ENDPOINT: Typed<CloudEndpointOutputs> = 'ngrok-cloud-endpoint'
export const cloudEndpointType = cloudType(CLOUD_ENDPOINT, 'route')

export interface CloudEndpointSpec {
  url: string
  description: string
  metadata: string
  bindings: string[]
  pooling: boolean
  policy: object
}

/** As a spec: record this endpoint as it is, with no call. */
export interface Adoption {
  adopt: { id: string; url: string }
}

type Spec = CloudEndpointSpec | Adoption
type Write = Operation<CloudEndpointSpec, CloudEndpointOutputs, Endpoint>

/**
 * An endpoint has neither an idempotency token nor room for an owner tag. So before a create we store what is about to be
 * sent, and which endpoints looked like that already. If the reply is lost, ours is the look-alike that is new.
 */
type Intent = { url: string; content: string; lookAlikes: string[] }

export type CloudEndpointOutputs = { id?: string; url?: string; intent?: Intent }

/** ngrok keeps a policy as the text that it was given, which the dashboard writes as YAML. */
function policyOf({ traffic_policy: text = '' }: Endpoint): unknown {
  try {
    return parse(text, { logLevel: 'error' }) ?? {}
  } catch {
    return text
  }
}

const contentOf = (description = '', metadata = '', policy: unknown): string => digest([description, metadata, policy])

/** ngrok reports a binding even where none was asked for. */
function bindingsFor({ url, bindings }: CloudEndpointSpec, live: Endpoint): string[] | undefined {
  const has = live.bindings?.length ? live.bindings : ['public']
  if (bindings.length > 0) return same(has, bindings) ? undefined : bindings
  const implied = [isInternal(originOf(url)?.host ?? '') ? 'internal' : 'public']
  return same(has, implied) || same(has, ['public']) ? undefined : implied
}

function changesTo(live: Endpoint, spec: CloudEndpointSpec): object {
  const bindings = bindingsFor(spec, live)
  return {
    ...(!satisfies(live.url, spec.url) && { url: spec.url }),
    ...((live.description ?? '') !== spec.description && { description: spec.description }),
    ...((live.metadata ?? '') !== spec.metadata && { metadata: spec.metadata }),
    ...((live.pooling_enabled ?? false) !== spec.pooling && { pooling_enabled: spec.pooling }),
    ...(!same(policyOf(live), spec.policy) && { traffic_policy: canonical(spec.policy) }),
    ...(bindings && { bindings }),
  }
}

/** The URL as ngrok spells it, where that can be told. */
function narrowing(url: string): [string, string] {
  const origin = originOf(url)
  if (!origin?.scheme || !origin.host) return ['type', 'cloud']
  const { scheme, host, port } = origin
  return ['url', `${scheme}://${host}${port && port !== portOf({ scheme, host }) ? `:${port}` : ''}`]
}

const outputsOf = ({ id, url }: Endpoint): CloudEndpointOutputs => ({ id, url })

/** `idsOfOthers` returns the endpoints that are known to belong to other objects. */
export function cloudEndpointDriver(
  { account, endpoints }: NgrokApi,
  idsOfOthers: (context: Context) => Promise<string[]>,
): Driver<Spec, CloudEndpointOutputs, Endpoint> {
  function lookAlikes(context: Context, url: string, content: string, staleFor?: number): Promise<Endpoint[]> {
    const matches = (live: Endpoint) =>
      live.type === 'cloud' &&
      satisfies(live.url, url) &&
      contentOf(live.description, live.metadata, policyOf(live)) === content
    return endpoints.search(context, { matches, narrow: narrowing(url), staleFor })
  }

  async function find(
    record: ResourceRecord<CloudEndpointOutputs> | undefined,
    context: Context,
  ): Promise<Endpoint | undefined> {
    const { id, intent } = record?.outputs ?? {}
    if (id) return endpoints.get(context, id)
    if (!intent || !record?.origin) return undefined
    const alike = await lookAlikes(context, intent.url, intent.content)
    const recent = alike.filter((live) => !intent.lookAlikes.includes(live.id))
    const taken = recent.length > 0 ? await idsOfOthers(context) : []
    return recent.findLast((live) => !taken.includes(live.id))
  }

  async function observe(
    { spec, record }: Item<Spec, CloudEndpointOutputs>,
    context: Context,
  ): Promise<Observation<CloudEndpointOutputs, Endpoint>> {
    if (spec && 'adopt' in spec) return { ownership: 'adoptable', matches: true, outputs: spec.adopt }
    const live = await find(record, context)
    if (live) {
      const differing = Object.keys(spec ? changesTo(live, spec) : {})
      const detail = differing.length > 0 ? `it differs in ${differing.join(', ')}` : undefined
      return { ownership: 'ours', matches: !detail, detail, outputs: outputsOf(live), live }
    }
    if (!spec) return { absent: true }
    const content = contentOf(spec.description, spec.metadata, spec.policy)
    const alike = await lookAlikes(context, spec.url, content, record?.origin ? 0 : BEFORE_CREATING)
    return { absent: true, outputs: { intent: { url: spec.url, content, lookAlikes: alike.map(({ id }) => id) } } }
  }

  async function apply(operation: Write, context: Context): Promise<Outcome<CloudEndpointOutputs>> {
    if (operation.action === 'create') {
      const { url, description, metadata, bindings, pooling, policy } = operation.spec
      const optional = { ...(bindings.length > 0 && { bindings }), ...(pooling && { pooling_enabled: true }) }
      const body = { type: 'cloud', url, description, metadata, traffic_policy: canonical(policy), ...optional }
      return { outputs: outputsOf(await endpoints.create(context, body)) }
    }
    const live = operation.found.live as Endpoint
    if (operation.action === 'delete') {
      await endpoints.delete(context, live.id)
      return 'gone'
    }
    // The policy goes with every write, so that none can publish the endpoint without it.
    const body = { ...changesTo(live, operation.spec), traffic_policy: canonical(operation.spec.policy) }
    return { outputs: outputsOf(await endpoints.update(context, live.id, body)) }
  }

  return {
    ...cloudEndpointType,
    account,
    observe: (items, context) => eachAlone(items, (item) => observe(item, context)),
    // An adoption always matches, so it is never written.
    apply: (operations, context) => eachAlone(operations as Write[], (operation) => apply(operation, context)),
  }
}
