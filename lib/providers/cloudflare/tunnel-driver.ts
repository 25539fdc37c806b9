import { randomBytes } from 'node:crypto'
import {
  ABSENT,
  cloudType,
  type Context,
  type Driver,
  type Observed,
  type Secrets,
  type Typed,
} from '../../contract/index.ts'
import { eachAlone } from '../../support/batches.ts'
import { digest } from '../../support/hash.ts'
import type { CloudflareApi } from './api.ts'

export type TunnelOutputs = { id: string; tokenHash: string }

export const TUNNEL: Typed<TunnelOutputs> = 'cloudflare-tunnel'
export const tunnelType = cloudType(TUNNEL, 'workload')

export const tunnelHost = (tunnelId: string): string => `${tunnelId}.cfargotunnel.com`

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

  idOf(context: Context, name: string): Promise<string | undefined> {
    return context.once(`${this.#path}?${name}`, async () => {
      const tunnels = await this.api.list<{ id: string; name: string }>(
        context,
        this.#path,
        { name, is_deleted: 'false' },
        1000,
      )
      return tunnels.find((tunnel) => tunnel.name === name)?.id
    })
  }

  token(context: Context, id: string): Promise<string> {
    const path = `${this.pathOf(id)}/token`
    return context.once(path, async () => {
      const token = await this.api.call<string>(context, { path })
      this.secrets.conceal(token)
      return token
    })
  }

  async create(context: Context, name: string): Promise<string> {
    const body = { name, config_src: 'cloudflare', tunnel_secret: randomBytes(48).toString('base64') }
    context.forget(`${this.#path}?${name}`)
    return (await this.api.call<{ id: string }>(context, { method: 'POST', path: this.#path, body })).id
  }
}

/** A tunnel is found or created by its name, and never deleted. */
export function tunnelDriver(tunnels: Tunnels): Driver<unknown, TunnelOutputs> {
  async function describe(context: Context, id: string): Promise<Observed<TunnelOutputs>> {
    return { outputs: { id, tokenHash: digest(await tunnels.token(context, id)) } }
  }
  return {
    ...tunnelType,
    account: tunnels.api.account,
    observe: (items, context) =>
      eachAlone(items, async ({ name }) => {
        const id = await tunnels.idOf(context, name)
        return id ? { ...(await describe(context, id)), ownership: 'adoptable', matches: true } : ABSENT
      }),
    apply: (operations, context) =>
      eachAlone(operations, async ({ name }) => describe(context, await tunnels.create(context, name))),
  }
}
