import {
  ABSENT,
  cloudType,
  Failure,
  type Context,
  type Driver,
  type Item,
  type Observation,
  type Operation,
  type Outcome,
  type Outputs,
  type Typed,
} from '../../contract/index.ts'
import { bisecting, byGroup, eachAlone } from '../../support/batches.ts'
import { compareText, groupBy } from '../../support/collections.ts'
import { same } from '../../support/hash.ts'
import { ignoring } from '../failures.ts'
import type { Tunnels } from './tunnel-driver.ts'

type RouteOutputs = { tunnelId: string }

export const ROUTE: Typed<RouteOutputs> = 'cloudflare-route'
export const routeType = cloudType(ROUTE, 'route')

export interface Rule {
  hostname?: string
  path?: string
  service: string
  originRequest?: Outputs
}

/** The rules of one host, in order. */
export interface RouteSpec {
  tunnelId: string
  /** `keep` stands for whichever live rule has one of those paths: it is not known what the rule should be now. */
  rules: (Omit<Rule, 'hostname'> | { keep: string[] })[]
}

/** A tunnel's configuration. `rest` is every field but the rules, and is written back as it was. */
interface Configuration {
  rest: object
  byHost: Map<string, Rule[]>
  /** Whether the hosts are in order, with our catch-all last. */
  tidy: boolean
}

const CATCH_ALL: Rule = { service: 'http_status:404' }
const ANY_HOST = '*'

/** cloudflared takes the first match, so plain hosts come first, then wildcards from the most specific. */
function breadth(host: string): number {
  return host.startsWith('*') ? 1000 - host.split('.').length : 0
}

function arranged(byHost: Map<string, Rule[]>): Rule[] {
  const hosts = [...byHost.keys()].sort((a, b) => breadth(a) - breadth(b) || compareText(a, b))
  return [...hosts.flatMap((host) => byHost.get(host) ?? []), CATCH_ALL]
}

/** Cloudflare adds ids and empty fields of its own. */
const essence = ({ hostname, path, service, originRequest = {} }: Rule): Rule => ({
  hostname: hostname === '' ? undefined : hostname,
  path: path === '' ? undefined : path,
  service,
  originRequest: Object.keys(originRequest).length > 0 ? originRequest : undefined,
})

function parsed({ ingress = [], ...rest }: { ingress?: Rule[] }): Configuration {
  const rules = ingress.slice(0, -1)
  const byHost = groupBy(rules, (rule) => essence(rule).hostname ?? ANY_HOST)
  const inOrder = arranged(byHost).every((rule, i) =>
    rule === CATCH_ALL ? same(rule, essence(ingress[i] ?? rule)) : rule === ingress[i],
  )
  return { rest, byHost, tidy: inOrder }
}

function rulesFor(hostname: string, { rules }: RouteSpec, live: Rule[] = []): Rule[] {
  return rules.flatMap((rule) =>
    'keep' in rule ? (live.find(({ path = '' }) => rule.keep.includes(path)) ?? []) : [{ hostname, ...rule }],
  )
}

const tunnelOf = ({ spec, record }: Pick<Item<RouteSpec, RouteOutputs>, 'spec' | 'record'>): string =>
  spec?.tunnelId ?? record?.outputs.tunnelId ?? ''

const pathOf = (tunnels: Tunnels, tunnelId: string): string => `${tunnels.pathOf(tunnelId)}/configurations`

export function configurationOf(tunnels: Tunnels, context: Context, tunnelId: string): Promise<Configuration> {
  const path = pathOf(tunnels, tunnelId)
  return context.once(path, async () => {
    // Both a tunnel that was never configured and one that is gone have no routes.
    const reply = await tunnels.api
      .call<{ config: { ingress?: Rule[] } | null }>(context, { path })
      .catch(ignoring('1055', '1003'))
    return parsed(reply?.config ?? {})
  })
}

/**
 * The routes of a tunnel are one document, read and written whole. Each host in it is a resource of its own, so that
 * it has its own owner, record and failure. Cloudflare offers no precondition: the key's lease is the only guard.
 */
export function routeDriver(tunnels: Tunnels, tunnelName: string): Driver<RouteSpec, RouteOutputs> {
  async function observe(item: Item<RouteSpec, RouteOutputs>, context: Context): Promise<Observation<RouteOutputs>> {
    const tunnelId = tunnelOf(item)
    const { byHost, tidy } = await configurationOf(tunnels, context, tunnelId)
    const live = byHost.get(item.name)
    if (!live) return { ...ABSENT, outputs: { tunnelId } }
    const matches = !!item.spec && tidy && same(rulesFor(item.name, item.spec, live).map(essence), live.map(essence))
    return {
      ownership: 'ours',
      matches,
      outputs: { tunnelId },
      detail: tidy ? undefined : 'the rules are out of order',
    }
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
    const body = { config: { ...current.rest, ingress: arranged(byHost) } }
    try {
      await tunnels.api.call(context, { method: 'PUT', path: pathOf(tunnels, tunnelId), body })
    } catch (error) {
      if (!(error instanceof Failure && error.rejected)) context.forget(pathOf(tunnels, tunnelId))
      throw error
    }
    Object.assign(current, { byHost, tidy: true })
    return operations.map(({ action }) => (action === 'delete' ? 'gone' : { outputs: { tunnelId } }))
  }

  return {
    ...routeType,
    account: tunnels.api.account,
    observe: (items, context) => eachAlone(items, (item) => observe(item, context), Infinity),
    apply: (operations, context) =>
      byGroup(operations, tunnelOf, (tunnelId, group) => bisecting(group, (batch) => write(context, tunnelId, batch))),
    async listTagged(_records, context) {
      const tunnelId = await tunnels.idOf(context, tunnelName)
      const hosts = tunnelId ? [...(await configurationOf(tunnels, context, tunnelId)).byHost.keys()] : []
      return hosts.map((host) => ({ name: host, hosts: [host], outputs: { tunnelId } }))
    },
  }
}
