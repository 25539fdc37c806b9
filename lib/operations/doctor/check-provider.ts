import { asFailure, isRefusal, type Around, type Failure } from '../../contract/index.ts'
import { printable, readOnlyContext, type Runtime, type Target } from '../../engine/index.ts'
import { counted } from '../../support/text.ts'
import { planOf } from '../inspect/plan.ts'
import type { Plan } from '../proposal.ts'
import { failed, firstFew, passed, skipped, warned, type Verdict } from './checks.ts'

function judgeCalls(runtime: Runtime, target: Target, answered: number, failures: Failure[]): Verdict {
  const section = `clusters.${target.cluster}.${target.name}`
  // A 404 and the like are answers: the provider has accepted who is asking.
  const failure =
    failures.find(isRefusal) ?? (answered === 0 ? failures.find(({ status }) => status !== 404) : undefined)
  if (failure) {
    const fix = isRefusal(failure)
      ? `check the credential in ${section}, and the permissions that it was given`
      : `check the credential and the address in ${section}, and that the provider can be reached from here`
    return failed(printable(runtime, failure), fix)
  }
  const reads = answered + failures.length
  return reads > 0 ? passed(`${counted(reads, 'read')} accepted`) : skipped('nothing had to be asked of the provider')
}

function judgePlan({ cluster }: Target, { changes, errors = [] }: Plan): Verdict {
  const blocked = changes.flatMap(({ type, name, error }) => (error ? [`${type} ${name}: ${error}`] : []))
  const look = `gatehouse plan ${cluster}`
  if (errors.length > 0) return failed(firstFew(errors, 2), `mend the failures above first; then ${look}`)
  if (blocked.length > 0) return warned(firstFew(blocked, 2), look)
  return passed(changes.length > 0 ? `${counted(changes.length, 'change')} to make` : 'nothing to change')
}

/** Tries the credentials on the reads that a plan and a survey really make, so no provider needs a check of its own. */
export async function tryOut(runtime: Runtime, target: Target): Promise<{ credentials?: Verdict; plan: Verdict }> {
  const failures: Failure[] = []
  let answered = 0
  const around: Around = async (call, send) => {
    try {
      const reply = await runtime.around(call, send)
      answered++
      return reply
    } catch (error) {
      failures.push(asFailure(error))
      throw error
    }
  }
  const listening = { ...runtime, around }
  const plan = judgePlan(target, await planOf(listening, target))
  const { controller } = target
  if (!controller.drivers.some(({ scope }) => scope === 'cloud')) return { plan }

  // An empty cluster gives a plan nothing to ask about.
  const context = readOnlyContext(listening, target)
  if (answered + failures.length === 0) await controller.survey?.([], context).catch(() => undefined)
  if (answered + failures.length === 0) await controller.migration?.([], context).catch(() => undefined)
  return { plan, credentials: judgeCalls(runtime, target, answered, failures) }
}
