import { Option, type Command } from 'commander'
import { setTimeout as sleep } from 'node:timers/promises'
import type { PlanPage, Result } from '../operations/proposal.ts'
import { counted } from '../support/text.ts'
import { SECOND } from '../support/time.ts'
import { everyPage, type Client } from './client.ts'
import {
  clusterCommand,
  connect,
  EXIT,
  run,
  theCluster,
  timeoutOption,
  waitOption,
  type Description,
  type ExitCode,
  type Waiting,
} from './command.ts'
import { carryOut, consents, planFor, type Consent, type Request } from './confirm.ts'
import { exitCodeOf } from './inspect.ts'
import { colors, print, printJson, show, withProgress } from './output.ts'
import { remarkIfAlone, settle } from './settle.ts'
import { hasSteps, planView } from './views/plan.ts'

export type GuardedOptions = Consent & Waiting & { dryRun?: boolean }
type Options = GuardedOptions & { controller?: string; delete?: boolean; assumeGone?: boolean }

/** Waits for the passes that an operation has left work to, and returns what went wrong in them. */
export type FollowUp = (client: Client, request: Request & { plan: PlanPage }, timeout: number) => Promise<string[]>

const afterPasses: FollowUp = async (client, { input: { cluster } }, timeout) => {
  const { clusters } = await settle(client, { cluster, timeout })
  return clusters.flatMap(({ failing }) => failing.map(({ key, error }) => `${key}: ${error}`))
}

/** A provider may accept a deletion, and refuse it a moment later. */
const afterPurge: FollowUp = async (client, { input: { cluster, name: search } }, timeout) => {
  const deadline = Date.now() + timeout
  await settle(client, { cluster, timeout })
  for (;;) {
    const { items } = await everyPage((page) => client.get('records', { cluster, search, ...page }))
    const left = items.filter(({ type, name }) => search === name || search === `${type}:${name}`)
    if (Date.now() >= deadline || !left.some(({ state, failure }) => state === 'purging' && !failure))
      return left.flatMap(({ name, state, failure }) => {
        if (failure) return [`${name} is still ${state}, and will be tried again: ${failure.message}`]
        if (state === 'purging') return [`${name} is still being deleted`]
        return state === 'soft-deleted' ? [`${name} is still soft-deleted: something may still need it`] : []
      })
    await sleep(SECOND)
  }
}

function resultView({ finished, started, done, waiting, errors }: Result): string[] {
  if (finished) return [colors.green(`Done: ${counted(done, 'step')}.`)]
  return [
    ...errors.map((error) => `${colors.red('Error:')} ${error}`),
    ...waiting.map((reason) => `${colors.yellow('Waiting:')} ${reason}`),
    started && waiting.length === 0
      ? 'Not finished. Gatehouse goes on with it, and "gatehouse history" will show how it ends.'
      : `Not finished, after ${counted(done, 'step')}. It is safe to run this again.`,
  ]
}

export async function perform(
  client: Client,
  request: Request,
  options: GuardedOptions,
  followUp?: FollowUp,
): Promise<ExitCode> {
  const plan = await withProgress('Planning', () => planFor(client, request))
  if (!options.json) show(options, plan, planView)
  // An import with nothing to seed still starts the passes that adopt the rest.
  const idle = !hasSteps(plan) && request.operation !== 'import'
  // A move is made whole, or not at all.
  const isRefused = request.operation === 'move' && plan.blocked > 0
  if (isRefused || options.dryRun || idle || !(await consents(options, plan))) {
    if (options.json) printJson({ plan })
    return !isRefused && (options.dryRun || idle) ? exitCodeOf(plan) : EXIT.failed
  }

  let result = await carryOut(client, request, plan, options.timeout)
  if (result.started && !options.json) print('Started.')
  if (result.finished && followUp) {
    const errors = options.wait ? await followUp(client, { ...request, plan }, options.timeout) : []
    result = { ...result, errors, finished: errors.length === 0 }
    if (!options.wait) remarkIfAlone(client)
  }
  show(options, { plan, result }, (answer) => resultView(answer.result))
  return result.finished ? EXIT.ok : EXIT.failed
}

export function guardedCommand(program: Command, usage: string, description: Description): Command {
  const asking = 'It shows its plan and asks first. With --dry-run it exits as "plan" does.'
  return clusterCommand(program, usage, {
    ...description,
    notes: [description.notes, asking].filter(Boolean).join('\n'),
  })
    .option('-y, --yes', 'do not ask')
    .option('--hash <hash>', 'do not ask, but go ahead only with the plan that has this hash')
    .addOption(new Option('--dry-run', 'only show the plan').conflicts(['yes', 'hash']))
    .addOption(timeoutOption())
}

interface Manner {
  followUp?: FollowUp
  /** It can end a cluster's traffic, so it never guesses which cluster is meant. */
  destructive?: boolean
}

function acting(operation: Request['operation'], { followUp, destructive }: Manner) {
  return (_: unknown, options: Options) =>
    run(connect(options, { writes: !options.dryRun }), async (client) => {
      if (destructive && options.cluster === undefined)
        throw new Error(`Name the cluster: gatehouse ${operation} CLUSTER`)
      const { controller, delete: deleting, assumeGone } = options
      const input = {
        cluster: await theCluster(client, options.cluster),
        ...(controller && { controller }),
        ...(deleting && { delete: true }),
        ...(assumeGone && { assumeGone }),
      }
      return perform(client, { operation, input }, options, followUp)
    })
}

export function addRemoving(program: Command): void {
  guardedCommand(program, 'approve [cluster]', {
    summary: 'let the removals go ahead that the deletion hold keeps back',
    notes: 'If the objects should not be gone, put them back or undo your edit: the hold then lifts by itself.',
    examples: ['approve prod', 'approve prod --yes --wait'],
  })
    .addOption(waitOption())
    .action(acting('approve', { followUp: afterPasses }))

  guardedCommand(program, 'purge <name>', {
    summary: 'delete a soft-deleted resource now, without waiting out its grace period',
    notes: 'The name is that of a record, or TYPE:NAME. "gatehouse records --state soft-deleted" lists them.',
    examples: ['purge shop.ngrok.app --cluster prod'],
  }).action((name: string, options: Options) =>
    run(connect(options, { writes: !options.dryRun }), async (client) => {
      const input = { cluster: await theCluster(client, options.cluster), name }
      return perform(client, { operation: 'purge', input }, { ...options, wait: true }, afterPurge)
    }),
  )
}

export function addMigrating(program: Command): void {
  guardedCommand(program, 'import [cluster]', {
    summary: 'take over from the controllers that ran before, or rebuild a lost table',
    notes: 'The plan lists what is in use and not supported, and every route whose meaning would change.',
    examples: ['import prod --dry-run -c gatehouse.yaml', 'import prod --controller ngrok --wait'],
  })
    .option('--controller <name>', 'only this section of the configuration')
    .addOption(waitOption())
    .action(acting('import', { followUp: afterPasses }))

  guardedCommand(program, 'drain [cluster]', {
    summary: 'stop work for a cluster and remove our finalizers, leaving traffic running',
    notes: '"gatehouse resume" takes the cluster back.',
    examples: ['drain prod', 'drain staging --delete --yes'],
  })
    .option('--delete', 'also delete every resource, soft-deleted ones too; this ends all traffic')
    .action(acting('drain', { destructive: true }))

  guardedCommand(program, 'decommission [cluster]', {
    summary: 'delete what a cluster that no longer exists has left in the clouds',
    notes: 'Keep the cluster in the configuration until this has run: its sections hold the credentials.',
    examples: ['decommission old-prod'],
  })
    .option('--assume-gone', 'go ahead although it cannot be asked, answers with an error, or shows signs of life')
    .action(acting('decommission', { destructive: true }))

  guardedCommand(program, 'rebind [cluster]', {
    summary: "accept a rebuilt cluster's new identity",
    notes: 'Restore the objects first: the plan deletes the resources of those that are missing.',
    examples: ['rebind prod --wait'],
  })
    .addOption(waitOption())
    .action(acting('rebind', { followUp: afterPasses }))
}
