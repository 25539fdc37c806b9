// An order goes from `pending` to `ready` to `processing` to `valid`. Each pass reads where it stands and takes one step.
import {
  ABSENT,
  asFailure,
  cloudType,
  Failure,
  type Context,
  type Driver,
  type Found,
  type Item,
  type Observation,
  type Operation,
  type Outcome,
  type Typed,
} from '../../contract/index.ts'
import { backoff } from '../../support/backoff.ts'
import { eachAlone, inParallel } from '../../support/batches.ts'
import { digest } from '../../support/hash.ts'
import { oneLine, sentence } from '../../support/text.ts'
import { DAY, MINUTE, SECOND, timestamp } from '../../support/time.ts'
import { leafOf } from '../../support/x509.ts'
import { covers } from '../certificate.ts'
import { failedRead, ignoring, NOT_FOUND } from '../failures.ts'
import { NO_ACCOUNT, type AcmeApi, type NewOrder } from './api.ts'
import { codeOf, inWords, type Authorization, type Order } from './replies.ts'
import { RATE_LIMITED } from './transport.ts'

export interface OrderSpec extends NewOrder {
  directory: string
  /** Of the key that the certificate is for, which must be safely stored by now. */
  keyId: string
  /** Whether the authority can see the record of every challenge. */
  published: boolean
  signingRequest(): Promise<Buffer>
}

/** A TXT record that proves control of a domain and of its wildcard. */
export type Challenge = { domain: string; value: string }

/** Attempts that have failed in a row, why the last one did, and when the next may begin. */
type Setback = { count: number; reason: string; message: string; retryAt: number }

export type OrderOutputs = {
  /** Stands for what was asked for. Any other request starts afresh. */
  request: string
  /** Absent between attempts. */
  url?: string
  status?: Order['status']
  challenges?: Challenge[]
  /** The authority has been told to look for every record. */
  answered?: boolean
  /** The authority has asked not to be polled before then. */
  pollAt?: number
  /** The certificate, until it is stored. */
  chain?: string
  setback?: Setback
}

type Progress = Partial<OrderOutputs>

/** The write that the order is waiting for. */
type Next = { answer: string[] } | { finalize: string }

export const ORDER: Typed<OrderOutputs> = 'acme-order'
export const orderType = cloudType(ORDER, 'certificate', 'ACME order')

/** What Let's Encrypt asks of its clients. It keeps well within its five failures an hour. */
const ATTEMPTS = { first: MINUTE, factor: 10, max: DAY }
const CONCURRENCY = 4

export const requestId = ({ directory, names, profile, keyId }: Omit<OrderSpec, 'published' | 'signingRequest'>) =>
  digest([directory, names, profile, keyId])

/** The engine would retry at every resync, so the outputs hold the time too. */
function backingOff(outputs: Progress, { reason, message, retryAt }: Setback, now: number): Failure {
  return new Failure(reason === RATE_LIMITED ? 'quota' : 'invalid', message, {
    reason,
    outputs,
    retryIn: retryAt - now,
  })
}

function setBack(
  outputs: Progress,
  cause: { reason: string; message: string; retryIn?: number },
  now: number,
): Failure {
  const count = (outputs.setback?.count ?? 0) + 1
  const retryAt = now + Math.max(cause.retryIn ?? 0, cause.reason === RATE_LIMITED ? 0 : backoff(ATTEMPTS, count))
  const message = `${sentence(oneLine(cause.message, 600))} The next attempt is at ${timestamp(retryAt)}`
  const setback = { count, reason: cause.reason, message, retryAt }
  return backingOff({ ...outputs, setback }, setback, now)
}

/** An order that has failed cannot be mended, so the next attempt is a new one. */
const abandon = ({ request, setback }: Progress, reason: string, message: string, now: number): Failure =>
  setBack({ request, setback }, { reason, message }, now)

function waiting(outputs: Progress, now: number, retryIn?: number): Found<OrderOutputs, Next> {
  const pollAt = retryIn ? now + Math.min(DAY, retryIn) : undefined
  const recheckIn = pollAt ? pollAt - now : SECOND
  return { ownership: 'ours', matches: true, ready: false, outputs: { ...outputs, pollAt }, recheckIn }
}

/** Nothing changes at the authority until we take the next step. */
const resting = (outputs: Progress): Found<OrderOutputs, Next> => ({
  ownership: 'ours',
  matches: true,
  ready: outputs.chain !== undefined,
  outputs,
})

const dnsChallenge = ({ challenges }: Authorization) => challenges?.find(({ type }) => type === 'dns-01')

class Orders {
  constructor(
    private readonly api: AcmeApi,
    private readonly context: Context,
  ) {}

  async observe({ spec, record }: Item<OrderSpec, OrderOutputs>): Promise<Observation<OrderOutputs, Next>> {
    const outputs = record?.outputs ?? {}
    const now = this.context.now()
    // An order cannot be deleted. It expires.
    if (!spec) return resting(outputs)
    if (outputs.request !== requestId(spec)) return { ...ABSENT, outputs: { request: requestId(spec) } }
    const { url, status, challenges, chain, pollAt = 0, setback } = outputs
    if (setback && setback.retryAt > now) return backingOff(outputs, setback, now)
    if (!url) return { ...ABSENT, outputs }
    if (chain ?? (status === 'pending' && challenges && !spec.published)) return resting(outputs)
    if (pollAt > now) return waiting(outputs, now, pollAt - now)

    const reply = await this.api.order(this.context, url).catch(ignoring(NOT_FOUND, NO_ACCOUNT, 'unauthorized'))
    if (!reply) return abandon(outputs, 'OrderLost', 'The certificate authority no longer shows the order', now)
    const { body: order, retryIn } = reply
    const seen = { ...outputs, status: order.status, pollAt: undefined }
    if (order.status === 'pending') return this.#validation(order, spec, seen, retryIn)
    if (order.status === 'invalid') return this.#failure(order, seen)
    if (order.status === 'ready') {
      const detail = 'its names are validated, so the certificate can be requested'
      return { ...resting(seen), matches: false, detail, live: { finalize: order.finalize } }
    }
    return order.certificate ? this.#collect(order.certificate, spec, seen) : waiting(seen, now, retryIn)
  }

  async apply(operation: Operation<OrderSpec, OrderOutputs, Next>): Promise<Outcome<OrderOutputs>> {
    if (operation.action === 'delete') return 'gone'
    const { api, context } = this
    const { spec, record } = operation
    const next = operation.action === 'update' ? operation.found.live : undefined
    if (next && 'answer' in next) {
      // A refusal only means that the challenge has moved on, which the next read shows.
      await inParallel(next.answer, (url) => api.answer(context, url).catch(failedRead), CONCURRENCY)
      return waiting({ ...record.outputs, answered: true }, context.now())
    }
    try {
      // The URL is recorded before anything else is done with the order, so no certificate is ever lost with it.
      if (!next) return waiting({ ...record.outputs, url: await api.newOrder(context, spec) }, context.now())
      const { body, retryIn } = await api.finalize(context, next.finalize, await spec.signingRequest())
      return waiting({ ...record.outputs, status: body.status }, context.now(), retryIn)
    } catch (error) {
      const failure = asFailure(error)
      return failure.rejected ? setBack(record.outputs, failure, context.now()) : failure
    }
  }

  #authorizations({ authorizations }: Order) {
    return inParallel(authorizations, (url) => this.api.authorization(this.context, url), CONCURRENCY)
  }

  async #validation(order: Order, spec: OrderSpec, outputs: Progress, retryIn = 0) {
    const now = this.context.now()
    const [replies, key] = [await this.#authorizations(order), await this.api.key()]
    const challenges: Challenge[] = []
    const answer: string[] = []
    for (const { body } of replies.filter(({ body }) => body.status === 'pending')) {
      const [domain, challenge] = [body.identifier.value, dnsChallenge(body)]
      if (!spec.names.some((name) => name === domain || name === `*.${domain}`))
        return abandon(outputs, 'UnexpectedReply', `The order has an authorization for ${domain}`, now)
      if (!challenge?.token)
        return abandon(outputs, 'NoDnsChallenge', `The certificate authority offers no DNS-01 for ${domain}`, now)
      challenges.push({ domain, value: await key.answerTo(challenge.token) })
      if (challenge.status === 'pending' && !outputs.answered) answer.push(challenge.url)
    }
    if (!outputs.challenges) return waiting({ ...outputs, challenges }, now)
    const detail = 'its challenge records are published, so they can be validated'
    if (answer.length > 0) return { ...resting(outputs), matches: false, detail, live: { answer } }
    return waiting(outputs, now, Math.max(retryIn, ...replies.map((reply) => reply.retryIn ?? 0)))
  }

  /** The order itself rarely says why it failed. The authorizations of one that has expired may be gone. */
  async #failure(order: Order, outputs: Progress): Promise<Failure> {
    const replies = (await this.#authorizations(order).catch(ignoring(NOT_FOUND))) ?? []
    const failed = replies.map(({ body }) => body).find((it) => dnsChallenge(it)?.error)
    const problem = (failed && dnsChallenge(failed)?.error) ?? order.error
    const what = failed ? `The certificate authority could not validate ${failed.identifier.value}` : 'The order failed'
    const message = problem ? `${what}: ${inWords(problem)}` : 'The order expired before it was validated'
    return abandon(outputs, problem ? codeOf(problem) : 'OrderExpired', message, this.context.now())
  }

  /** Let's Encrypt gives one order to all who ask for the same names with one account, and only one key wins it. */
  async #collect(url: string, { keyId, names }: OrderSpec, outputs: Progress) {
    const chain = await this.api.chain(this.context, url)
    const leaf = leafOf(chain)
    if (leaf?.keyId === keyId && names.every((name) => covers(leaf.names, name)))
      return resting({ ...outputs, chain, setback: undefined })
    const message = 'The certificate of the order is for another key or other names'
    return abandon(outputs, 'WrongCertificate', message, this.context.now())
  }
}

export const orderDriver = (api: AcmeApi): Driver<OrderSpec, OrderOutputs, Next> => ({
  ...orderType,
  account: api.account,
  observe: (items, context) => eachAlone(items, (item) => new Orders(api, context).observe(item), CONCURRENCY),
  // One at a time, so that the first order registers the account for all.
  apply: (operations, context) => eachAlone(operations, (operation) => new Orders(api, context).apply(operation), 1),
})
