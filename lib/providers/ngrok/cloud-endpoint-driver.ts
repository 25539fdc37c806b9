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
import type { NgrokApi } from './api.ts'
import { BEFORE_CREATING } from './collection.ts'
import { NGROK_FIXES } from './errors.ts'
import { askedBy, compare, type Asked, type Explicit } from './fields.ts'
import type { Endpoint } from './replies.ts'
import { acceptedSpelling, isInternal, originOf, portOf, satisfies } from './url.ts'

export const CLOUD_ENDPOINT: Typed<CloudEndpointOutputs> = 'ngrok-cloud-endpoint'
export const cloudEndpointType = { ...cloudType(CLOUD_ENDPOINT, 'route', 'Cloud endpoint'), fixes: NGROK_FIXES }

export interface CloudEndpointSpec extends Explicit {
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

export type CloudEndpointOutputs = Asked & { id?: string; url?: string; intent?: Intent }

/** ngrok keeps a policy as the text that it was given, which the dashboard writes as YAML. */
function policyOf({ traffic_policy: text = '' }: Endpoint): unknown {
  try {
    return parse(text, { logLevel: 'error' }) ?? {}
  } catch {
    return text
  }
}

const contentOf = (description = '', metadata = '', policy: unknown): string => digest([description, metadata, policy])

const impliedBindings = (url: string): string[] => [isInternal(originOf(url)?.host ?? '') ? 'internal' : 'public']

/** ngrok reports a binding even where none was asked for. */
function bindingsOf({ bindings }: Endpoint, spec: CloudEndpointSpec): string[] {
  const has = bindings?.length ? bindings : ['public']
  return spec.bindings.length === 0 && (same(has, impliedBindings(spec.url)) || same(has, ['public'])) ? [] : has
}

function comparison(live: Endpoint, spec: CloudEndpointSpec, record?: ResourceRecord<CloudEndpointOutputs>) {
  const has = {
    description: live.description ?? '',
    metadata: live.metadata ?? '',
    bindings: bindingsOf(live, spec),
    pooling: live.pooling_enabled ?? false,
  }
  // A record from before `asked` was kept still knows the last spec by its hash.
  const isLastSpec = record?.specHash === digest({ ...has, url: spec.url, policy: policyOf(live) })
  const { changes, asked } = compare(has, spec, record?.outputs.asked ?? (isLastSpec ? askedBy(has) : undefined))
  const { bindings, pooling, ...texts } = changes
  return {
    asked,
    changes: {
      ...(!satisfies(live.url, spec.url) && { url: acceptedSpelling(spec.url) }),
      ...texts,
      ...(pooling !== undefined && { pooling_enabled: pooling }),
      ...(!same(policyOf(live), spec.policy) && { traffic_policy: canonical(spec.policy) }),
      ...(bindings && { bindings: bindings.length > 0 ? bindings : impliedBindings(spec.url) }),
    },
  }
}

/** The URL as ngrok spells it, where that can be told. */
function narrowing(url: string): [string, string] {
  const origin = originOf(url)
  if (!origin?.scheme || !origin.host) return ['type', 'cloud']
  const { scheme, host, port } = origin
  return ['url', `${scheme}://${host}${port && port !== portOf({ scheme, host }) ? `:${port}` : ''}`]
}

const outputsOf = ({ id, url }: Endpoint, asked?: string[]): CloudEndpointOutputs => ({ id, url, asked })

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
    if (id) return endpoints.get(context, id, ({ type }) => type === 'cloud')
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
      const { changes = {}, asked } = spec ? comparison(live, spec, record) : { asked: record?.outputs.asked }
      const differing = Object.keys(changes)
      const detail = differing.length > 0 ? `it differs in ${differing.join(', ')}` : undefined
      return { ownership: 'ours', matches: !detail, detail, outputs: outputsOf(live, asked), live }
    }
    if (!spec) return { absent: true }
    const content = contentOf(spec.description, spec.metadata, spec.policy)
    const alike = await lookAlikes(context, spec.url, content, record?.origin ? 0 : BEFORE_CREATING)
    const intent = { url: spec.url, content, lookAlikes: alike.map(({ id }) => id) }
    return { absent: true, outputs: { intent, asked: askedBy(spec) } }
  }

  async function apply(operation: Write, context: Context): Promise<Outcome<CloudEndpointOutputs>> {
    if (operation.action === 'create') {
      const { url, description, metadata, bindings, pooling, policy } = operation.spec
      const optional = { ...(bindings.length > 0 && { bindings }), ...(pooling && { pooling_enabled: true }) }
      const body = {
        type: 'cloud',
        url: acceptedSpelling(url),
        description,
        metadata,
        traffic_policy: canonical(policy),
        ...optional,
      }
      const created = await endpoints.create(context, body, (live) => live.type === 'cloud' && satisfies(live.url, url))
      return { outputs: outputsOf(created, askedBy(operation.spec)) }
    }
    const live = operation.found.live as Endpoint
    if (operation.action === 'delete') {
      await endpoints.delete(context, live.id)
      return 'gone'
    }
    const { spec, record } = operation
    // The policy goes with every write, so that none can publish the endpoint without it.
    const body = { ...comparison(live, spec, record).changes, traffic_policy: canonical(spec.policy) }
    return { outputs: outputsOf(await endpoints.update(context, live.id, body), askedBy(spec)) }
  }

  return {
    ...cloudEndpointType,
    account,
    observe: (items, context) => eachAlone(items, (item) => observe(item, context)),
    // An adoption always matches, so it is never written.
    apply: (operations, context) => eachAlone(operations as Write[], (operation) => apply(operation, context)),
  }
}
