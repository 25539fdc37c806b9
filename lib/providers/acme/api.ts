import { z } from 'zod'
import { Failure, type Account, type Context, type SecretRef, type Secrets } from '../../contract/index.ts'
import { HOUR } from '../../support/time.ts'
import { ignoring } from '../failures.ts'
import { AccountKey } from './account-key.ts'
import {
  accountSchema,
  authorizationSchema,
  chainSchema,
  challengeSchema,
  directorySchema,
  orderSchema,
  renewalInfoSchema,
  type Directory,
  type Reply,
} from './replies.ts'
import { Transport } from './transport.ts'

export interface AcmeAccess {
  directory: string
  accountKey: SecretRef
  email?: string
  externalAccount?: { keyId: string; hmacKey: SecretRef }
  /** For a server whose own certificate is not publicly trusted. */
  certificateAuthority?: SecretRef
}

export interface NewOrder {
  names: string[]
  profile?: string
  /** The ARI identifier of the certificate that it renews. */
  replaces?: string
}

interface Signed {
  name: string
  url: string
  /** Absent for a read. */
  payload?: object
  write?: boolean
}

export const NO_ACCOUNT = 'accountDoesNotExist'

export const BINDING_REQUIRED =
  'The certificate authority requires an external account binding: set certificates.acme.externalAccount'

const NONCE_ATTEMPTS = 4

function locationOf({ location }: Reply<unknown>, what: string): string {
  if (location) return location
  throw new Failure('retry', `The certificate authority did not say where ${what} is`, { reason: 'UnexpectedReply' })
}

/** One account at one certificate authority. It registers itself with its first order. */
export class AcmeApi {
  readonly account: Account
  readonly #transport: Transport
  #directory?: { until: number; directory: Directory }
  #holder?: { pem: string; key: AccountKey; url?: string }

  constructor(
    private readonly access: AcmeAccess,
    private readonly secrets: Secrets,
  ) {
    this.#transport = new Transport(access, secrets)
    this.account = this.#transport.account
  }

  /** Always a new read. */
  async readDirectory(context: Context): Promise<Directory> {
    const call = { name: 'directory', method: 'GET', url: this.access.directory } as const
    const { body: directory } = await this.#transport.send(context, call, directorySchema)
    this.#directory = { until: context.now() + HOUR, directory }
    return directory
  }

  /** Returns the order's URL. */
  async newOrder(context: Context, { names, profile, replaces }: NewOrder): Promise<string> {
    const { newOrder: url, renewalInfo } = await this.#recentDirectory(context)
    await this.#signUp(context)
    const identifiers = names.map((value) => ({ type: 'dns', value }))
    const place = async (more?: object) => {
      const call = { name: 'newOrder', url, payload: { identifiers, profile, ...more }, write: true }
      return locationOf(await this.#post(context, call, orderSchema), 'the order')
    }
    if (!replaces || !renewalInfo) return place()
    // `replaces` only waives rate limits. It is refused after a lost reply, and for another account's certificate.
    return place({ replaces }).catch((error: unknown) => {
      if (error instanceof Failure && (error.kind === 'invalid' || error.status === 500)) return place()
      throw error
    })
  }

  order(context: Context, url: string) {
    return this.#post(context, { name: 'order', url }, orderSchema)
  }

  authorization(context: Context, url: string) {
    return this.#post(context, { name: 'authorization', url }, authorizationSchema)
  }

  /** Tells the authority to look for a challenge's record. */
  answer(context: Context, url: string) {
    return this.#post(context, { name: 'challenge', url, payload: {}, write: true }, challengeSchema)
  }

  finalize(context: Context, url: string, request: Buffer) {
    const payload = { csr: request.toString('base64url') }
    return this.#post(context, { name: 'finalize', url, payload, write: true }, orderSchema)
  }

  async chain(context: Context, url: string): Promise<string> {
    return (await this.#post(context, { name: 'certificate', url }, chainSchema)).body
  }

  /** Absent when the authority does not offer it. */
  async renewalInfo(context: Context, id: string) {
    const { renewalInfo } = await this.#recentDirectory(context)
    if (!renewalInfo) return undefined
    const url = `${renewalInfo.replace(/\/$/, '')}/${id}`
    return this.#transport.send(context, { name: 'renewalInfo', method: 'GET', url }, renewalInfoSchema)
  }

  async key(): Promise<AccountKey> {
    return (await this.#currentHolder()).key
  }

  async #currentHolder() {
    const pem = await this.secrets.read(this.access.accountKey)
    if (this.#holder?.pem !== pem) this.#holder = { pem, key: new AccountKey(pem) }
    return this.#holder
  }

  async #recentDirectory(context: Context): Promise<Directory> {
    if (this.#directory && this.#directory.until > context.now()) return this.#directory.directory
    return context.once(`${this.account.id}/directory`, () => this.readDirectory(context))
  }

  async #accountUrl(context: Context): Promise<string> {
    const holder = await this.#currentHolder()
    if (holder.url) return holder.url
    const { newAccount: url } = await this.#recentDirectory(context)
    const call = { name: 'account', url, payload: { onlyReturnExisting: true } }
    return (holder.url = locationOf(await this.#sendSigned(context, call, accountSchema), 'the account'))
  }

  /** It looks for the account first, since some authorities let an external account's key be used only once. */
  async #signUp(context: Context): Promise<void> {
    if (await this.#accountUrl(context).catch(ignoring(NO_ACCOUNT))) return
    const [holder, { newAccount: url, meta }] = [await this.#currentHolder(), await this.#recentDirectory(context)]
    const { email, externalAccount: external } = this.access
    if (meta?.externalAccountRequired && !external)
      throw new Failure('retry', BINDING_REQUIRED, { reason: 'externalAccountRequired' })
    const binding =
      external && (await holder.key.bindTo(external.keyId, await this.secrets.read(external.hmacKey), url))
    const payload = {
      termsOfServiceAgreed: true,
      contact: email && [`mailto:${email}`],
      externalAccountBinding: binding,
    }
    const reply = await this.#sendSigned(context, { name: 'newAccount', url, payload, write: true }, accountSchema)
    holder.url = locationOf(reply, 'the account')
  }

  async #post<T>(context: Context, call: Signed, schema: z.ZodType<T>): Promise<Reply<T>> {
    const kid = await this.#accountUrl(context)
    return this.#sendSigned(context, { ...call, kid }, schema).catch((error: unknown) => {
      if (error instanceof Failure && error.reason === NO_ACCOUNT) this.#holder = undefined
      throw error
    })
  }

  /** A nonce may be refused at any time, and the refusal brings a new one. */
  async #sendSigned<T>(context: Context, { payload, kid, ...call }: Signed & { kid?: string }, schema: z.ZodType<T>) {
    const key = await this.key()
    for (let attempt = 1; ; attempt++) {
      const body = await key.sign(payload, { url: call.url, nonce: await this.#nonce(context), kid })
      const sending = this.#transport.send(context, { ...call, method: 'POST', body }, schema)
      const reply = await (attempt < NONCE_ATTEMPTS ? sending.catch(ignoring('badNonce')) : sending)
      if (reply) return reply
    }
  }

  async #nonce(context: Context): Promise<string> {
    const { nonces } = this.#transport
    const kept = nonces.pop()
    if (kept) return kept
    const { newNonce: url } = await this.#recentDirectory(context)
    await this.#transport.send(context, { name: 'newNonce', method: 'HEAD', url }, z.unknown())
    // A call that runs beside this one may have taken it. The request is then refused, with another.
    return nonces.pop() ?? ''
  }
}
