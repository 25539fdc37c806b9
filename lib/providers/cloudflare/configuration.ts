// A tunnel's configuration: one document with the rules of all its hosts, which is read and written whole.
import type { ConfigurationUpdateParams } from 'cloudflare/resources/zero-trust/tunnels/cloudflared/configurations'
import { Failure, type Context } from '../../contract/index.ts'
import { compareText, groupBy } from '../../support/collections.ts'
import { same } from '../../support/hash.ts'
import { configurationOfTunnel, type ConfigurationReply, type LiveRule } from './schemas.ts'
import { withSecondLook } from './second-look.ts'
import { unlessMissing, type Tunnels } from './tunnel-driver.ts'

export type OriginRequest = ConfigurationUpdateParams.Config.Ingress.OriginRequest

/** A rule as we write it, without its host. */
export type Rule = Omit<ConfigurationUpdateParams.Config.Ingress, 'hostname'>

export interface Configuration {
  version?: number
  /** Every field but the rules. It is written back as it was. */
  rest: object
  /** Every rule but the catch-all. */
  byHost: Map<string, LiveRule[]>
  /** Whether the hosts are in order, with our catch-all last. */
  tidy: boolean
}

/** Cloudflare is reported to take 1 MB. A little is left for the fields that are not rules. */
export const MOST_BYTES = 990_000

const CATCH_ALL = { service: 'http_status:404' } satisfies Rule
const ANY_HOST = '*'

/** cloudflared takes the first match, so plain hosts come first, then wildcards from the most specific. */
function breadth(host: string): number {
  return host.startsWith('*') ? 1000 - host.split('.').length : 0
}

function arranged(byHost: Configuration['byHost']): LiveRule[] {
  const hosts = [...byHost.keys()].sort((a, b) => breadth(a) - breadth(b) || compareText(a, b))
  return [...hosts.flatMap((host) => byHost.get(host) ?? []), CATCH_ALL]
}

const unlessEmpty = (text?: string | null): string | undefined => (text === '' || text === null ? undefined : text)

/** Cloudflare adds ids and empty fields of its own. */
export const essence = ({ hostname, path, service, originRequest }: LiveRule): LiveRule => ({
  hostname: unlessEmpty(hostname),
  path: unlessEmpty(path),
  service,
  originRequest: originRequest && Object.keys(originRequest).length > 0 ? originRequest : undefined,
})

const hostOf = ({ hostname }: LiveRule): string => unlessEmpty(hostname) ?? ANY_HOST

function parsed(reply: ConfigurationReply | undefined): Configuration {
  const { ingress, ...rest } = reply?.config ?? {}
  const rules = ingress ?? []
  const specific = rules.filter((rule) => hostOf(rule) !== ANY_HOST || rule.path)
  const byHost = groupBy(specific, hostOf)
  const tidy = arranged(byHost).every((rule, i) =>
    rule === CATCH_ALL ? same(rule, essence(rules[i] ?? rule)) : rule === rules[i],
  )
  return { version: reply?.version ?? undefined, rest, byHost, tidy }
}

const pathOf = (tunnels: Tunnels, tunnelId: string): string => `${tunnels.pathOf(tunnelId)}/configurations`

async function read(tunnels: Tunnels, context: Context, tunnelId: string): Promise<Configuration> {
  const reading = tunnels.api.call(context, { path: pathOf(tunnels, tunnelId) }, configurationOfTunnel(tunnelId))
  // Both a tunnel that was never configured and one that is gone have no routes.
  return parsed(await reading.catch(unlessMissing))
}

/** As this pass has read it, or last written it. */
export function configurationOf(tunnels: Tunnels, context: Context, tunnelId: string): Promise<Configuration> {
  return context.once(pathOf(tunnels, tunnelId), () => read(tunnels, context, tunnelId))
}

function replace(
  tunnels: Tunnels,
  context: Context,
  tunnelId: string,
  by: Promise<Configuration>,
): Promise<Configuration> {
  context.forget(pathOf(tunnels, tunnelId))
  return context.once(pathOf(tunnels, tunnelId), () => by)
}

/** The same, but read again if it is not as expected: what it lacks would be missing from the next write too. */
export function confirmedConfiguration(
  tunnels: Tunnels,
  context: Context,
  tunnelId: string,
  isExpected: (configuration: Configuration) => boolean,
): Promise<Configuration> {
  const readAgain = () => read(tunnels, context, tunnelId)
  const first = configurationOf(tunnels, context, tunnelId)
  const confirmed = first.then((configuration) => withSecondLook(configuration, isExpected, readAgain))
  return replace(tunnels, context, tunnelId, confirmed)
}

/** Cloudflare offers no precondition: the key's lease is the only guard. */
export async function writeConfiguration(
  tunnels: Tunnels,
  context: Context,
  tunnelId: string,
  { rest, byHost }: Pick<Configuration, 'rest' | 'byHost'>,
): Promise<Configuration> {
  const path = pathOf(tunnels, tunnelId)
  const request = { method: 'PUT', path, body: { config: { ...rest, ingress: arranged(byHost) } } } as const
  try {
    const { version } = await tunnels.api.call(context, request, configurationOfTunnel(tunnelId))
    const written = { version: version ?? undefined, rest, byHost, tidy: true }
    return await replace(tunnels, context, tunnelId, Promise.resolve(written))
  } catch (error) {
    if (!(error instanceof Failure && error.rejected)) context.forget(path)
    throw error
  }
}
