import { InvalidArgumentError, Option, type Command } from 'commander'
import { MINUTE, parseDuration } from '../support/time.ts'
import type { Client } from './client.ts'
import type { Files, Options } from './options.ts'

export const EXIT = { ok: 0, failed: 1, changes: 2 } as const
export type ExitCode = (typeof EXIT)[keyof typeof EXIT]

export interface Waiting {
  wait?: boolean
  timeout: number
}

export interface Description {
  summary: string
  /** Shown below the options: exit codes, then examples. */
  notes?: string
  examples: string[]
}

const REACHING = 'Reaching Gatehouse:'

/** A command that works from a configuration or against a deployment. */
export function operatorCommand(program: Command, usage: string, { summary, notes, examples }: Description): Command {
  const reaching = [
    new Option('-c, --config <file>', 'work from this configuration (or $GATEHOUSE_CONFIG)').conflicts('url'),
    new Option('--url <url>', 'ask the Gatehouse at this address (or $GATEHOUSE_URL)'),
    new Option('--token <token>', 'its admin token; $GATEHOUSE_TOKEN keeps it out of the process list'),
    new Option('--token-file <file>', 'read the token from a file').conflicts('token'),
    new Option('--aws-region <region>', 'sign for IAM; a Lambda function URL is signed for without it').conflicts([
      'token',
      'tokenFile',
    ]),
    new Option('--verbose', "with --config: write the engine's log to standard error"),
  ]
  const command = program.command(usage).description(summary)
  for (const option of reaching) command.addOption(option.helpGroup(REACHING))
  const lines = examples.map((example) => `  gatehouse ${example}`).join('\n')
  return command.addHelpText('after', `\n${notes ? `${notes}\n\n` : ''}Examples:\n${lines}`)
}

/** A command that inspects or changes a cluster. */
export function clusterCommand(program: Command, usage: string, description: Description): Command {
  return operatorCommand(program, usage, description)
    .option('--cluster <name>', 'the cluster, as the configuration names it')
    .option('--json', 'print JSON')
    .hook('preAction', (command) => {
      // Where the cluster may be given as an argument, actions still find it among the options.
      const [named] = usage.endsWith('[cluster]') ? command.args : []
      const { cluster = named } = command.opts<Options>()
      if (cluster !== (named ?? cluster)) throw new Error('Name the cluster once')
      command.setOptionValue('cluster', cluster)
    })
}

function duration(text: string): number {
  const milliseconds = parseDuration(text)
  if (milliseconds === undefined) throw new InvalidArgumentError('Expected a duration such as 30s or 5m.')
  return milliseconds
}

export const timeoutOption = (): Option =>
  new Option('--timeout <duration>', 'how long to wait').argParser(duration).default(5 * MINUTE, '5m')

/** For a command that has no `--url` to choose instead. */
export const configOption = (description: string): Option =>
  new Option('-c, --config <file>', description).env('GATEHOUSE_CONFIG').makeOptionMandatory()

export const waitOption = (): Option => new Option('-w, --wait', 'wait until the passes that follow have ended')

/** With a single cluster there is no need to name it. */
export async function theCluster(client: Client, named: string | undefined): Promise<string> {
  if (named !== undefined) return named
  const names = (await client.get('status', {})).clusters.map(({ name }) => name)
  if (names.length === 1 && names[0]) return names[0]
  throw new Error(`Name a cluster: ${names.join(', ') || 'there is none yet'}`)
}

/** Neither way of connecting is loaded before it is needed, which keeps `--help` and `--url` quick. */
export async function connect(options: Options & Files, { writes = true } = {}): Promise<Client> {
  const { GATEHOUSE_CONFIG, GATEHOUSE_URL } = process.env
  const { config, url } = (options.config ?? options.url) ? options : { config: GATEHOUSE_CONFIG, url: GATEHOUSE_URL }
  if (config && url) throw new Error('Both GATEHOUSE_CONFIG and GATEHOUSE_URL are set. Choose with --config or --url')
  if (url && options.filename) throw new Error('--filename needs --config: the files are read where the plan is made')
  if (url) return (await import('./remote.ts')).remoteClient(url, options)
  if (config) return (await import('./local.ts')).localClient(config, { ...options, writes })
  throw new Error('Say where Gatehouse is: --config FILE, or --url URL')
}

export async function run(connecting: Promise<Client>, action: (client: Client) => Promise<ExitCode>): Promise<void> {
  const client = await connecting
  try {
    process.exitCode = await action(client)
  } finally {
    await client.close()
  }
}

/** Runs a command that writes nothing. */
export const looking = (options: Options & Files, action: (client: Client) => Promise<ExitCode>) =>
  run(connect(options, { writes: false }), action)
