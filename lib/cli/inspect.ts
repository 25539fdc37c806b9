import { Option, type Command } from 'commander'
import { messageOf } from '../contract/index.ts'
import { HEALTHS, type Health } from '../hosts/host.ts'
import type { RecordView } from '../operations/inspect/records.ts'
import type { PlanPage } from '../operations/proposal.ts'
import { everyPage, type Answer, type Client } from './client.ts'
import { clusterCommand, connect, EXIT, looking, type ExitCode } from './command.ts'
import type { Files, Options } from './options.ts'
import { show, withProgress } from './output.ts'
import { doctorView } from './views/doctor.ts'
import { explainView } from './views/explain.ts'
import { hostsView } from './views/hosts.ts'
import { hasSteps, planView } from './views/plan.ts'
import { recordsView } from './views/records.ts'
import { statusView } from './views/status.ts'

export function exitCodeOf(plan: PlanPage): ExitCode {
  if (plan.errors.length > 0) return EXIT.failed
  if (hasSteps(plan)) return EXIT.changes
  return plan.blocked > 0 ? EXIT.failed : EXIT.ok
}

export const checkedStatus = ({ clusters }: Answer<'status'>): ExitCode =>
  clusters.some(({ attention }) => attention.length > 0) ? EXIT.changes : EXIT.ok

function addPlan(program: Command): void {
  clusterCommand(program, 'plan [cluster]', {
    summary: 'show what would be created, changed, adopted and deleted, writing nothing',
    notes: 'Exits with 0 when there are no changes, 2 when there are, and 1 when the plan is incomplete.',
    examples: ['plan -c gatehouse.yaml', 'plan prod --controller cloudflare --json', 'plan prod -f shop.yaml'],
  })
    .option('--controller <name>', 'only this section of the configuration')
    .option('-f, --filename <path...>', 'as if these files or folders had been applied; - is standard input')
    .option('-n, --namespace <name>', 'of the objects in those that name none (default: "default")')
    .action((_: unknown, options: Options & Files & { controller?: string }) =>
      looking(options, async (client) => {
        const query = { cluster: options.cluster, controller: options.controller }
        const plan = await withProgress('Planning', () =>
          everyPage((page) => client.get('plan', { ...query, ...page })),
        )
        show(options, plan, planView)
        return exitCodeOf(plan)
      }),
    )
}

function addStatus(program: Command): void {
  clusterCommand(program, 'status [cluster]', {
    summary: 'show how many hosts are up, which are failing, and what else needs attention',
    examples: ['status -c gatehouse.yaml', 'status prod --check --url https://gatehouse.example.com'],
  })
    .option('--check', 'exit with 2 when something needs attention')
    .action((_: unknown, options: Options & { check?: boolean }) =>
      looking(options, async (client) => {
        const status = await client.get('status', { cluster: options.cluster })
        show(options, status, statusView)
        return options.check ? checkedStatus(status) : EXIT.ok
      }),
    )
}

function addExplain(program: Command): void {
  clusterCommand(program, 'explain <subject>', {
    summary: 'tell why an object or a host is, or is not, up',
    notes: 'The subject is KIND/NAME, KIND/NAMESPACE/NAME or a host. Exits with 1 when nothing is known of it.',
    examples: ['explain ingress/shop -n retail', 'explain shop.example.com'],
  })
    .option('-n, --namespace <name>', 'by default, every namespace is searched')
    .action((written: string, options: Options & { namespace?: string }) =>
      looking(options, async (client) => {
        const { cluster, namespace } = options
        const subject =
          namespace && written.split('/').length === 2 ? written.replace('/', () => `/${namespace}/`) : written
        show(options, await withProgress('Reading', () => client.get('explain', { cluster, subject })), explainView)
        return EXIT.ok
      }),
    )
}

/** Not getting as far as the checks is a finding too. */
async function examine(options: Options): Promise<Answer<'doctor'>> {
  let client: Client | undefined
  try {
    client = await connect(options, { writes: false })
    return await client.get('doctor', { cluster: options.cluster })
  } catch (error) {
    const [check, fix] = client
      ? ['request', 'check the address, the credentials and the name of the cluster']
      : ['configuration', 'correct what is named above']
    const problems = messageOf(error).split('\n')
    return { healthy: false, checks: problems.map((detail) => ({ check, result: 'failed', detail, fix })) }
  } finally {
    await client?.close()
  }
}

function addDoctor(program: Command): void {
  clusterCommand(program, 'doctor [cluster]', {
    summary: 'check the configuration, the table, the clusters, the providers and the hosts, and say how to mend them',
    notes: 'Exits with 1 when a check fails. A warning does not fail it.',
    examples: ['doctor -c gatehouse.yaml', 'doctor prod --url https://gatehouse.example.com'],
  }).action(async (_: unknown, options: Options) => {
    const report = await withProgress('Checking', () => examine(options))
    show(options, report, doctorView)
    process.exitCode = report.healthy ? EXIT.ok : EXIT.failed
  })
}

function addLists(program: Command): void {
  clusterCommand(program, 'hosts [search]', {
    summary: 'list the hosts, failing ones first',
    examples: ['hosts', 'hosts example.com --cluster prod', 'hosts --health failing'],
  })
    .addOption(new Option('--health <health>', 'only those in this health').choices(HEALTHS))
    .action((search: string | undefined, options: Options & { health?: Health }) =>
      looking(options, async (client) => {
        const query = { cluster: options.cluster, search, health: options.health }
        // The pages after the first are cut from the same reading of the table.
        const read = (page: { next?: string }) =>
          client.get('hosts', { ...query, ...page, maxAge: page.next ? 60_000 : 0 })
        show(options, await everyPage(read, 1000), hostsView)
        return EXIT.ok
      }),
    )

  clusterCommand(program, 'records [search]', {
    summary: 'list the resources on record',
    examples: ['records --state soft-deleted', 'records shop --cluster prod --json'],
  })
    .addOption(
      new Option('--state <state>', 'only those in this state').choices([
        'pending',
        'active',
        'soft-deleted',
        'purging',
      ]),
    )
    .option('--type <type>', 'only those of this type')
    .action((search: string | undefined, options: Options & Partial<Pick<RecordView, 'state' | 'type'>>) =>
      looking(options, async (client) => {
        const { cluster, state, type } = options
        show(
          options,
          await everyPage((page) => client.get('records', { cluster, state, type, search, ...page })),
          recordsView,
        )
        return EXIT.ok
      }),
    )
}

/** The commands that write nothing. */
export function addInspecting(program: Command): void {
  for (const add of [addPlan, addStatus, addExplain, addDoctor, addLists]) add(program)
}
