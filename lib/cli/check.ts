import { Option, type Command } from 'commander'
import type { CheckRequest } from '../app/check.ts'
import { configOption, EXIT } from './command.ts'
import { printJson, show } from './output.ts'
import { checkView } from './views/check.ts'
import { sarifOf } from './views/sarif.ts'

const NOTES = `
It reaches no cluster and no cloud, and reads no secret of the configuration.
Exits with 0 when there is no error, 2 when there is one, and 1 when the input cannot be checked.

Examples:
  gatehouse check manifests/ -c gatehouse.yaml
  helm template shop ./chart | gatehouse check - -c gatehouse.yaml --cluster prod -n shop`

type Options = CheckRequest & { config: string; json?: boolean; sarif?: boolean }

async function check(paths: string[], options: Options): Promise<void> {
  const [{ loadConfig }, { checkFiles }] = await Promise.all([import('../config/load.ts'), import('../app/check.ts')])
  const verdict = await checkFiles(await loadConfig(options.config), paths, options)
  if (options.sarif) printJson(sarifOf(verdict))
  else show(options, verdict, checkView)
  process.exitCode = verdict.problems.some(({ severity }) => severity === 'error') ? EXIT.changes : EXIT.ok
}

export function addCheck(program: Command): void {
  const addCodes = (text: string, earlier: string[] = []) => [...earlier, ...text.split(/[\s,]+/).filter(Boolean)]
  program
    .command('check <path...>')
    .description('find the problems in manifests: files, folders, or - for standard input')
    .addOption(configOption('the configuration file'))
    .option('--cluster <name>', 'the cluster that they are for, as the configuration names it')
    .option('-n, --namespace <name>', 'of the objects that name none (default: "default")')
    .option('--complete', 'the input is all that there is, so a reference to anything else is an error')
    .option('--suppress <codes>', 'leave out the problems with these codes', addCodes)
    .option('--json', 'print JSON')
    .addOption(new Option('--sarif', 'print SARIF 2.1.0, for code scanning').conflicts('json'))
    .addHelpText('after', NOTES)
    .action(check)
}
