import type { Command } from 'commander'
import { on, once } from 'node:events'
import { setFlagsFromString } from 'node:v8'
import { messageOf } from '../contract/index.ts'
import { limitShutdown, stopRequested } from './signals.ts'

/** A server that nobody can hear from should be restarted. */
async function logLost(): Promise<never> {
  const [cause] = (await once(process.stdout, 'error')) as [Error]
  throw new Error(`The log cannot be written to standard output: ${messageOf(cause)}`, { cause })
}

async function serve({ config: file, cluster: only }: { config: string; cluster?: string[] }): Promise<void> {
  // On a large machine V8 lets garbage grow to four times what is in use, and never hands the memory back.
  setFlagsFromString('--heap-growing-percent=50')
  // One that comes during the start is kept until there is something to reload.
  const hangUps = on(process, 'SIGHUP')
  const [{ loadConfig }, { startService }, { leaseLength }] = await Promise.all([
    import('../config/load.ts'),
    import('../app/service.ts'),
    import('../engine/index.ts'),
  ])
  const config = await loadConfig(file)
  // No pass outlasts its lease.
  let patience = leaseLength(config)
  const stop = Promise.race([stopRequested(() => patience, ['SIGINT', 'SIGTERM']), logLost()])
  const service = await Promise.race([startService(config, { only, logTo: process.stdout }), stop])
  if (!service) return
  const reloading = async () => {
    while (!(await hangUps.next()).done) {
      await service.reload(() => loadConfig(file))
      patience = leaseLength(service.runtime.policy)
    }
  }
  try {
    service.runtime.log.info({ url: await service.listen() }, 'listening')
    await Promise.race([stop, reloading()])
  } finally {
    limitShutdown(patience)
    await service.close()
  }
}

export function addServe(program: Command): void {
  program
    .command('serve')
    .description('run every function in one process, against real clusters')
    .requiredOption('-c, --config <file>', 'the configuration file')
    .option('--cluster <name...>', 'run only these clusters of a fleet that shares the table')
    .action(serve)
}
