import type { Command } from 'commander'
import { stopRequested } from './signals.ts'

export function addServe(program: Command): void {
  program
    .command('serve')
    .description('run every function in one process, against real clusters')
    .requiredOption('-c, --config <file>', 'the configuration file')
    .option('--cluster <name...>', 'run only these clusters of a fleet that shares the table')
    .action(async ({ config: file, cluster: only }: { config: string; cluster?: string[] }) => {
      const [{ loadConfig }, { startService }] = await Promise.all([
        import('../config/load.ts'),
        import('../app/service.ts'),
      ])
      const config = await loadConfig(file)
      const stop = stopRequested()
      const service = await startService(config, { only })
      try {
        service.runtime.log.info({ url: await service.listen(config.listen) }, 'listening')
        await stop
      } finally {
        await service.close()
      }
    })
}
