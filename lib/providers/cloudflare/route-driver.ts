import {
  ABSENT,
  cloudType,
  idOf,
  KEEP,
  requeueAfter,
  type Context,
  type Driver,
  type Item,
  type Observation,
  type Operation,
  type Outcome,
  type Records,
  type Resource,
  type ResourceRecord,
  type Typed,
} from '../../contract/index.ts'
import { bisecting, byGroup } from '../../support/batches.ts'
import { same } from '../../support/hash.ts'
import {
  configurationOf,
  confirmedConfiguration,
  essence,
  writeConfiguration,
  type Configuration,
  type OriginRequest,
  type Rule,
} from './configuration.ts'
import type { LiveRule } from './schemas.ts'
import type { Tunnels } from './tunnel-driver.ts'

type RouteOutputs = {
  tunnelId: string
  /** Of the configuration in which we last wrote the host. */
  version?: number
  /** The Access application whose token all of its rules require. */
  aud?: string
  /** It refuses every request. */
  closed?: boolean
}
type RouteItem = Item<RouteSpec, RouteOutputs>

export const ROUTE: Typed<RouteOutputs> = 'cloudflare-route'
export const routeType = cloudType(ROUTE, 'route', 'Tunnel route')

/** The rules of one host, in order. */
export interface RouteSpec {
  tunnelId: string
  /**
   * `keep` stands for whichever live rule has one of those paths: it is not known what the rule should be now. Without
   * any rules, all the live ones are kept.
   */
  rules?: (Rule | { keep: string[] })[]
  /** The connector is to let in only requests with a token of this Access application. */
  access?: { teamName: string; aud: string }
}

export const CLOSED: Rule = { service: 'http_status:403' }

/** Whether a request may get through it without a login. */
export const isOpen = (record: ResourceRecord<RouteOutputs> | undefined): boolean =>
  !!record?.origin && !record.outputs.aud && !record.outputs.closed

/** A pass hands a driver only the hosts that changed, but a write replaces the rules of them all. */
interface Neighbours {
  resources: Resource[]
  records?: Records
  /** The hosts that this pass has compared. */
  compared: Set<string>
}

const neighboursIn = (context: Context): Promise<Neighbours> =>
  context.once(ROUTE, () => Promise.resolve({ resources: [], compared: new Set<string>() }))

/** Tells the driver of all the desired routes, so that it can hold a read against their records. */
export async function expectRoutes(context: Context, resources: Resource[], records: Records): Promise<void> {
  Object.assign(await neighboursIn(context), { resources, records })
}

function contradicts(live: Configuration, tunnelId: string, record?: ResourceRecord<RouteOutputs>): boolean {
  if (!record?.origin || record.state === 'pending' || record.outputs.tunnelId !== tunnelId) return false
  return !live.byHost.has(record.name) || (live.version ?? Infinity) < (record.outputs.version ?? 0)
}

function rulesFor(hostname: string, { rules, access }: RouteSpec, live: LiveRule[] = []): LiveRule[] {
  const own =
    rules?.flatMap<LiveRule>((rule) =>
      'keep' in rule ? (live.find(({ path }) => rule.keep.includes(path ?? '')) ?? []) : [{ hostname, ...rule }],
    ) ?? live
  if (!access) return own
  const check = { access: { required: true, teamName: access.teamName, audTag: [access.aud] } } satisfies OriginRequest
  return own.map((rule) => ({ ...rule, originRequest: { ...rule.originRequest, ...check } }))
}

/** How much of the configuration a host takes. */
export const bytesOf = (hostname: string, spec: RouteSpec): number =>
  Buffer.byteLength(JSON.stringify(rulesFor(hostname, spec)))

/** What keeps a request from getting through these rules, if anything does. */
function guardIn(rules: LiveRule[] = []): Pick<RouteOutputs, 'aud' | 'closed'> {
  const [aud, ...others] = rules.map(({ originRequest }) => {
    const { access } = (originRequest ?? {}) as Partial<OriginRequest>
    return access?.required ? String(access.audTag) : undefined
  })
  const closed = rules.length === 1 && !rules[0]?.path && rules[0]?.service === CLOSED.service
  return { aud: others.every((other) => other === aud) ? aud : undefined, closed: closed || undefined }
}

function judge(item: RouteItem, tunnelId: string, { byHost, tidy, version }: Configuration): Observation<RouteOutputs> {
  const live = byHost.get(item.name)
  if (!live) return { ...ABSENT, outputs: { tunnelId } }
  const matches = !!item.spec && tidy && same(rulesFor(item.name, item.spec, live).map(essence), live.map(essence))
  const written = item.record?.outputs.version
  return {
    ownership: 'ours',
    matches,
    // A version that has really gone back must not contradict the record for ever.
    outputs: { tunnelId, version: written && Math.min(written, version ?? written), ...guardIn(live) },
    detail: tidy ? undefined : 'the rules are out of order',
  }
}

const tunnelOf = ({ spec, record }: Pick<RouteItem, 'spec' | 'record'>): string =>
  spec?.tunnelId ?? record?.outputs.tunnelId ?? ''

/** Each host in a tunnel's configuration is a resource of its own, so that it has its own owner, record and failure. */
export function routeDriver(tunnels: Tunnels, tunnelName: string): Driver<RouteSpec, RouteOutputs> {
  async function observe(context: Context, tunnelId: string, items: RouteItem[]): Promise<Observation<RouteOutputs>[]> {
    const { resources, records, compared } = await neighboursIn(context)
    for (const { name } of items) compared.add(name)
    const trusted = resources
      .filter(({ type, name }) => type === ROUTE && !compared.has(name))
      .map(({ name, spec }) => ({ spec, record: records?.get(idOf({ type: ROUTE, name })) }))
    // A configuration without hosts is always read twice, since rules that are held or someone else's are not known here.
    const isExpected = (live: Configuration) =>
      live.byHost.size > 0 && ![...items, ...trusted].some(({ record }) => contradicts(live, tunnelId, record))
    const live = await confirmedConfiguration(tunnels, context, tunnelId, isExpected)
    if (trusted.some(({ spec, record }) => spec !== KEEP && contradicts(live, tunnelId, record)))
      throw requeueAfter(0, "The tunnel's configuration is not what is on record, so every route is compared first")
    return items.map((item) => judge(item, tunnelId, live))
  }

  async function write(
    context: Context,
    tunnelId: string,
    operations: Operation<RouteSpec, RouteOutputs>[],
  ): Promise<Outcome<RouteOutputs>[]> {
    const current = await configurationOf(tunnels, context, tunnelId)
    const byHost = new Map(current.byHost)
    for (const operation of operations) {
      if (operation.action === 'delete') byHost.delete(operation.name)
      else byHost.set(operation.name, rulesFor(operation.name, operation.spec, byHost.get(operation.name)))
    }
    const { version } = await writeConfiguration(tunnels, context, tunnelId, { rest: current.rest, byHost })
    return operations.map(({ action, name }) =>
      action === 'delete' ? 'gone' : { outputs: { tunnelId, version, ...guardIn(byHost.get(name)) } },
    )
  }

  return {
    ...routeType,
    account: tunnels.api.account,
    observe: (items, context) => byGroup(items, tunnelOf, (tunnelId, group) => observe(context, tunnelId, group)),
    apply: (operations, context) =>
      byGroup(operations, tunnelOf, (tunnelId, group) => bisecting(group, (batch) => write(context, tunnelId, batch))),
    async listTagged(_records, context) {
      const tunnelId = await tunnels.idOf(context, tunnelName)
      const hosts = tunnelId ? [...(await configurationOf(tunnels, context, tunnelId)).byHost.keys()] : []
      return hosts.map((host) => ({ name: host, hosts: [host], outputs: { tunnelId } }))
    },
  }
}
