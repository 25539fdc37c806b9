import { createInterface } from 'node:readline/promises'
import { setTimeout as sleep } from 'node:timers/promises'
import type { PlannedChange, PlanPage, Result } from '../operations/proposal.ts'
import { backoff } from '../support/backoff.ts'
import { SECOND } from '../support/time.ts'
import { everyPage, type Client } from './client.ts'
import type { Options } from './options.ts'
import { remark, withProgress } from './output.ts'

/** A failure may be a provider's hiccup, or a resource that is about to be let go. */
const MOST_FRUITLESS_ROUNDS = 3

export interface Request {
  operation: 'approve' | 'purge' | 'move' | 'import' | 'drain' | 'decommission' | 'rebind'
  input: Partial<Record<'cluster' | 'name' | 'controller' | 'hosts' | 'from' | 'to', string>> &
    Partial<Record<'delete' | 'assumeGone' | 'all' | 'force' | 'replaceRecord' | 'restoreRecord', boolean>>
}

export interface Consent extends Options {
  yes?: boolean
  hash?: string
}

export const planFor = (client: Client, { operation, input }: Request): Promise<PlanPage> =>
  everyPage((page) => client.get(operation, { ...input, ...page }))

async function ask(question: string): Promise<string> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr })
  const closed = new Promise<string>((resolve) => terminal.once('close', () => resolve('')))
  try {
    return await Promise.race([terminal.question(question), closed])
  } catch {
    // Ctrl-C and Ctrl-D mean no.
    return ''
  } finally {
    terminal.close()
  }
}

/** Where nobody can be asked, it names the `flags` that stand for a yes. */
export async function agrees(mayAsk: boolean, flags: string): Promise<boolean> {
  if (!mayAsk || !process.stdin.isTTY) {
    remark(`Nothing was done. To go ahead, add ${flags}.`)
    return false
  }
  const agreed = (await ask('Type "yes" to go ahead: ')).trim().toLowerCase() === 'yes'
  if (!agreed) remark('Nothing was done.')
  return agreed
}

export async function consents({ yes, hash, json }: Consent, plan: PlanPage): Promise<boolean> {
  if (hash !== undefined && hash !== plan.hash) {
    remark(`Nothing was done: the plan's hash is now ${plan.hash}, not ${hash}.`)
    return false
  }
  return !!(yes ?? hash) || agrees(!json, `--yes, or --hash ${plan.hash} for exactly this plan`)
}

const stepIn = ({ cluster, key, action, type, name }: PlannedChange): string =>
  [cluster, key, action, type, name].join(' ')

/** One request does what can be done without waiting. This asks again, for as long as nothing new has crept in. */
export function carryOut(client: Client, request: Request, agreed: PlanPage, timeout: number): Promise<Result> {
  const deadline = Date.now() + timeout
  const allowed = new Set(agreed.items.map(stepIn))
  return withProgress('Working', async (update) => {
    let { hash } = agreed
    let done = 0
    let fruitless = 0
    for (let rounds = 1; ; rounds++) {
      const pause = backoff({ first: SECOND / 4, max: 5 * SECOND }, rounds)
      const round = await client.post(request.operation, { ...request.input, hash })
      done += round.done
      fruitless = round.done === 0 && round.errors.length > 0 ? fruitless + 1 : 0
      const result = { ...round, done }
      if (round.finished || fruitless >= MOST_FRUITLESS_ROUNDS || Date.now() + pause > deadline) return result

      update(`${done} done; ${round.waiting[0] ?? round.errors[0] ?? ''}`)
      await sleep(pause)
      const rest = await planFor(client, request)
      // Leaving something alone, where deleting it was agreed to, is no new risk.
      if (rest.items.some((step) => step.action !== 'forget' && !allowed.has(stepIn(step))))
        return { ...result, errors: [...result.errors, 'The plan has gained steps since it was shown'] }
      hash = rest.hash
    }
  })
}
