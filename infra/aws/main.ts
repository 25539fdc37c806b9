// `npm run package` and `npm run deploy`.
import { Command } from 'commander'
import { cp, mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { refusingEmptyFlags } from '../../lib/cli/empty-flags.ts'
import { loadConfig } from '../../lib/config/load.ts'
import type { Config } from '../../lib/config/schema.ts'
import { messageOf } from '../../lib/contract/index.ts'
import { unique } from '../../lib/support/collections.ts'
import { bake, type Deployment } from './bake.ts'
import { osls, prepare, ROOT } from './package.ts'

/** npm runs scripts in the project's root, and says where it was called. */
const given = (path: string): string => resolve(process.env.INIT_CWD ?? '.', path)

function advise(source: Config, { config, functions }: Deployment): void {
  const parameters = unique(Object.values(functions).flatMap((baked) => baked.parameters)).sort()
  if (parameters.length > 0)
    console.log(`The functions read these SSM parameters in ${config.aws.region}:\n  ${parameters.join('\n  ')}`)
  if (source.state.table === undefined)
    console.log(
      'The file names no table, so "gatehouse --config" and "serve" would not share the stack\'s. To share it, set:\n' +
        `  state: { table: ${config.state.table}, region: ${config.aws.region} }`,
    )
  for (const [name, { watch, outbound }] of Object.entries(config.clusters)) {
    if (outbound) console.log(`${name} is outbound: run "gatehouse serve --cluster ${name}" where it can be reached.`)
    else if (watch) console.log(`${name} has "watch: true", which the stack ignores: give it another trigger.`)
  }
}

async function run(file: string, use: (service: string) => Promise<void>): Promise<void> {
  const source = await loadConfig(given(file))
  const deployment = await bake(source)
  const directory = await mkdtemp(join(tmpdir(), 'gatehouse-stack-'))
  try {
    await prepare(deployment, directory)
    await use(directory)
  } finally {
    await rm(directory, { recursive: true, force: true })
  }
  advise(source, deployment)
}

const program = refusingEmptyFlags(new Command('npm run'))
program
  .command('package')
  .description('build the zips and the CloudFormation template, offline')
  .option('-c, --config <file>', 'the configuration file', join(ROOT, 'examples/gatehouse.yaml'))
  .option('--out <directory>', 'where they go', join(ROOT, '.serverless'))
  .action(async ({ config, out }: { config: string; out: string }) => {
    await run(config, async (service) => {
      // Indented, a large fleet's template would pass CloudFormation's limit. `deploy` never indents it.
      await osls(service, ['package', '--minify-template'])
      await cp(join(service, '.serverless'), given(out), { recursive: true })
    })
    console.log(`The package is in ${given(out)}`)
  })
program
  .command('deploy')
  .description('create or update the stack, with the AWS credentials of the environment')
  .requiredOption('-c, --config <file>', 'the configuration file')
  .action(({ config }: { config: string }) => run(config, (service) => osls(service, ['deploy', '--verbose'])))

try {
  await program.parseAsync()
} catch (error) {
  console.error(`gatehouse: ${messageOf(error)}`)
  process.exitCode = 1
}
