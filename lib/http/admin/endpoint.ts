import { z } from 'zod'
import { Refusal, type OperationContext } from '../../operations/context.ts'
import { recording, type Operation } from '../../operations/history.ts'
import { paging, type Paging } from '../../operations/paging.ts'
import { confirm, pageOfPlan, planPage, resultShape, type Plan, type Proposal } from '../../operations/proposal.ts'

export interface Caller extends OperationContext {
  /** The caller may look, and not change. */
  readOnly: boolean
}

/** One call of the admin API. Routes, validation, OpenAPI and the command line's client are all made from these. */
export interface Endpoint<Input extends z.ZodType = z.ZodType, Output extends z.ZodType = z.ZodType> {
  summary: string
  input: Input
  output: Output
  /** The HTTP status of success, if it is not 200. */
  status?: number
  handle(caller: Caller, input: z.output<Input>): Promise<z.output<Output>>
}

export const endpoint = <Input extends z.ZodType, Output extends z.ZodType>(definition: Endpoint<Input, Output>) =>
  definition

export function invoke({ input, ...definition }: Endpoint, caller: Caller, given: unknown): Promise<unknown> {
  const parsed = input.safeParse(given ?? {})
  if (parsed.success) return definition.handle(caller, parsed.data)
  const problems = parsed.error.issues.slice(0, 5).map(({ path, message }) => {
    const expected = message.replace(/^Invalid (input|option): /, '').replace('received undefined', 'but it is missing')
    return `${path.join('.') || 'the request'}: ${expected.slice(0, 200)}`
  })
  return Promise.reject(new Refusal('invalid', problems.join('; ')))
}

type Given<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape, z.core.$strict>>

/** A plan, in pages. */
export function planning<Shape extends z.ZodRawShape>(
  summary: string,
  parameters: z.ZodObject<Shape, z.core.$strict>,
  make: (context: OperationContext, input: Given<Shape>) => Promise<Plan>,
) {
  return endpoint({
    summary,
    input: parameters.extend(paging),
    output: planPage,
    async handle(caller, input) {
      const { limit, next, ...own } = input as Paging
      return pageOfPlan([summary, own], await make(caller, own as Given<Shape>), { limit, next })
    },
  })
}

const hash = z.string({ error: 'expected the hash of the plan, which a GET of this path shows' })

/** Two endpoints: one shows a plan, and the other carries it out for a caller who knows its hash. */
export function guarded<Shape extends z.ZodRawShape>(
  kind: Operation['kind'],
  purpose: string,
  parameters: z.ZodObject<Shape, z.core.$strict>,
  propose: (context: OperationContext, input: Given<Shape>) => Promise<Proposal>,
) {
  const show = planning(`Show the plan to ${purpose}`, parameters, propose)
  const carryOut = endpoint({
    summary: `Carry out the plan to ${purpose}`,
    input: parameters.extend({ hash }),
    output: resultShape,
    async handle(caller, input) {
      const { hash: shown, ...own } = input as { hash: string }
      const proposal = await propose(caller, own as Given<Shape>)
      const operation = { kind, cluster: proposal.cluster ?? (input as { cluster: string }).cluster }
      return recording(caller, operation, proposal, () => confirm([show.summary, own], proposal, shown))
    },
  })
  return { show, carryOut }
}
