import type { Command } from 'commander'
import { counted, plain } from '../support/text.ts'
import { configOption, EXIT } from './command.ts'
import { agrees } from './confirm.ts'
import { print, remark, withProgress } from './output.ts'
import { localUser } from './user.ts'

const BACKUP = `
It works beside a running Gatehouse, and never replaces a file. With - it writes to standard output.

Example:
  gatehouse backup "gatehouse-$(date +%F).jsonl" -c gatehouse.yaml`

const RESTORE = `
It checks the whole file first. Then it pauses every cluster, waits for the running passes, and replaces the table.
The clusters stay paused until you resume them. With - it reads standard input.

Examples:
  gatehouse restore gatehouse.jsonl -c gatehouse.yaml --dry-run
  gatehouse backup - -c embedded.yaml | gatehouse restore - -c dynamodb.yaml --yes`

interface Options {
  config: string
  yes?: boolean
  dryRun?: boolean
}

async function loaded({ config: file }: Options) {
  const [{ loadConfig }, app] = await Promise.all([import('../config/load.ts'), import('../app/backup.ts')])
  return { config: await loadConfig(file), ...app }
}

async function backup(path: string, options: Options): Promise<void> {
  const { config, backUp, storeName } = await loaded(options)
  const items = await withProgress('Reading', () => backUp(config, path))
  remark(`Backed up ${counted(items, 'item')} of ${storeName(config)}.`)
}

async function restore(path: string, options: Options): Promise<void> {
  const { config, loadBackup, restoreInto, storeName } = await loaded(options)
  const backup = await loadBackup(path)
  print(
    `The backup is whole. It was taken at ${plain(backup.takenAt)}, and has ${counted(backup.items.length, 'item')}.`,
    `Restoring it pauses every cluster, and replaces everything in ${storeName(config)}.`,
  )
  if (options.dryRun) return
  if (!options.yes && !(await agrees(path !== '-', '--yes'))) return void (process.exitCode = EXIT.failed)

  const clusters = await withProgress('Restoring', () => restoreInto(config, backup, localUser()))
  print(
    'Restored. The clusters and the clouds may have changed since, so read each plan before you resume.',
    ...clusters.map(({ name, stopped }) =>
      plain(
        stopped === 'drained'
          ? `  ${name} is drained.`
          : `  ${name} is paused: gatehouse plan ${name}; gatehouse resume ${name}`,
      ),
    ),
  )
}

export function addBackups(program: Command): void {
  const command = (usage: string, summary: string, notes: string) =>
    program
      .command(usage)
      .description(summary)
      .addOption(configOption('the configuration that names the table'))
      .addHelpText('after', notes)
  command('backup <file>', 'copy the table into a file', BACKUP).action(backup)
  command('restore <file>', 'replace the table with a backup', RESTORE)
    .option('--dry-run', 'only check the file')
    .option('-y, --yes', 'go ahead without asking')
    .action(restore)
}
