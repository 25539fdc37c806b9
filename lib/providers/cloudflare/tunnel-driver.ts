import type { CloudflaredCreateParams } from 'cloudflare/resources/zero-trust/tunnels/cloudflared/cloudflared'
import { randomBytes } from 'node:crypto'
import { z } from 'zod'
import {
  ABSENT,
  cloudType,
  foreign,
  type Context,
  type Driver,
  type Item,
  type Observation,
  type Observed,
  type Secrets,
  type Typed,
} from '../../contract/index.ts'
import { eachAlone } from '../../support/batches.ts'
import { digest } from '../../support/hash.ts'
import { ignoring } from '../failures.ts'
import type { CloudflareApi } from './api.ts'
import { connectorSchema, tokenOf, tunnelSchema, tunnelWith, type Connector, type Tunnel } from './schemas.ts'
import { withSecondLook } from './second-look.ts'

export type TunnelOutputs = { id: string; tokenHash: string }

export const TUNNEL: Typed<TunnelOutputs> = 'cloudflare-tunnel'
export const tunnelType = cloudType(TUNNEL, 'workload', 'Tunnel')

/** For `catch`. These are the codes for a tunnel that Cloudflare does not know, and for one that was never configured. */
export const unlessMissing = ignoring('1002', '1003', '1055')

export const tunnelHost = (tunnelId: string): string => `${tunnelId}.cfargotunnel.com`

export const isTunnelHost = (host: string): boolean => host.endsWith(tunnelHost(''))

/** Its connectors take their rules from a file of their own. */
export const isLocal = (tunnel: Tunnel): boolean => tunnel.config_src === 'local'

export const localTunnel = (name: string): string =>
  `The tunnel ${name} is managed locally (config_src: local), so its rules are not ours to write. ` +
  'Choose another tunnelName, or migrate the tunnel in the Cloudflare dashboard'

/** The tunnels of one account. */
export class Tunnels {
  readonly #path: string

  constructor(
    readonly api: CloudflareApi,
    private readonly secrets: Secrets,
  ) {
    this.#path = `/accounts/${encodeURIComponent(api.accountId)}/cfd_tunnel`
  }

  pathOf(id: string): string {
    return `${this.#path}/${encodeURIComponent(id)}`
  }

  withId(context: Context, id: string): Promise<Tunnel | undefined> {
    return this.api.call(context, { path: this.pathOf(id) }, tunnelWith('id', id)).catch(unlessMissing)
  }

  /** An account has 1,000 at most, which is one page. */
  all(context: Context): Promise<Tunnel[]> {
    return this.api.list(context, { path: this.#path, query: { is_deleted: 'false' } }, tunnelSchema, 1000)
  }

  /** A list that lacks the tunnel on record does not show that it is gone. Only the tunnel's own address does. */
  named(context: Context, name: string, recordedId?: string): Promise<Tunnel | undefined> {
    const request = { path: this.#path, query: { name, is_deleted: 'false' } }
    const list = () => this.api.list(context, request, tunnelSchema, 1000)
    const isIt = (tunnel?: Tunnel) => tunnel?.name === name && !tunnel.deleted_at
    return context.once(`${this.#path}?${name}`, async () => {
      const listed = await withSecondLook(await list(), (found) => found.length === 0 || found.some(isIt), list)
      const candidates = listed.filter(isIt)
      if (!recordedId) return candidates[0]
      const recorded = candidates.find(({ id }) => id === recordedId) ?? (await this.withId(context, recordedId))
      return isIt(recorded) ? recorded : candidates.find(({ id }) => id !== recordedId)
    })
  }

  /** Of the tunnel of this name, if there is one that we may manage. */
  async idOf(context: Context, name: string): Promise<string | undefined> {
    const tunnel = await this.named(context, name)
    return tunnel && !isLocal(tunnel) ? tunnel.id : undefined
  }

  token(context: Context, id: string): Promise<string> {
    const path = `${this.pathOf(id)}/token`
    return context.once(path, async () => {
      const token = await this.api.call(context, { path }, tokenOf(id))
      this.secrets.conceal(token)
      return token
    })
  }

  /** The cloudflared processes that are connected to it now. A tunnel that is gone has none. */
  async connectors(context: Context, id: string): Promise<Connector[]> {
    const request = { path: `${this.pathOf(id)}/connections` }
    const listed = await this.api.call(context, request, z.array(connectorSchema)).catch(unlessMissing)
    return (listed ?? []).filter(({ conns }) => conns?.length !== 0)
  }

  async create(context: Context, name: string): Promise<string> {
    const body = {
      name,
      config_src: 'cloudflare',
      tunnel_secret: randomBytes(48).toString('base64'),
    } satisfies Omit<CloudflaredCreateParams, 'account_id'>
    context.forget(`${this.#path}?${name}`)
    return (await this.api.call(context, { method: 'POST', path: this.#path, body }, tunnelWith('name', name))).id
  }
}

/** A tunnel is found or created by its name, and never deleted. */
export function tunnelDriver(tunnels: Tunnels): Driver<unknown, TunnelOutputs> {
  async function describe(context: Context, id: string): Promise<Observed<TunnelOutputs>> {
    return { outputs: { id, tokenHash: digest(await tunnels.token(context, id)) } }
  }

  async function observe(
    { name, record }: Item<unknown, TunnelOutputs>,
    context: Context,
  ): Promise<Observation<TunnelOutputs>> {
    const tunnel = await tunnels.named(context, name, record?.outputs.id)
    if (!tunnel) return ABSENT
    if (isLocal(tunnel)) return foreign(localTunnel(name))
    return { ...(await describe(context, tunnel.id)), ownership: 'adoptable', matches: true }
  }

  return {
    ...tunnelType,
    account: tunnels.api.account,
    observe: (items, context) => eachAlone(items, (item) => observe(item, context)),
    apply: (operations, context) =>
      eachAlone(operations, async ({ name }) => describe(context, await tunnels.create(context, name))),
  }
}
