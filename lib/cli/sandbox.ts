import type { Command } from 'commander'
import { stopRequested } from './signals.ts'

export function addSandbox(program: Command): void {
  program
    .command('sandbox')
    .description('start a local Kubernetes control plane and simulated clouds, and reconcile the examples')
    .option('--fleet', 'start two clusters instead, to try a move and a failover')
    .addHelpText('after', '\nIt touches neither your kubeconfig nor any real cloud, and Ctrl-C removes all of it.')
    .action(async (options: { fleet?: boolean }) => {
      const stop = stopRequested()
      const { runSandbox } = await import('../../infra/sandbox/sandbox.ts')
      await runSandbox(stop, options)
    })
}
