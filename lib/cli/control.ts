import type { Command } from 'commander'
import type { z } from 'zod'
import type { resyncShape } from '../operations/steer/control.ts'
import type { Client } from './client.ts'
import {
  clusterCommand,
  connect,
  EXIT,
  run,
  theCluster,
  timeoutOption,
  waitOption,
  type ExitCode,
  type Waiting,
} from './command.ts'
import type { Options } from './options.ts'
import { show, withProgress } from './output.ts'
import { outcomeOf, remarkIfAlone, settle, type Awaited } from './settle.ts'
import { statusView } from './views/status.ts'

const WAITING = 'With --wait it exits with 1 when work is left failing, and with 2 when removals are held.'

async function showWhenSettled(client: Client, options: Options, awaited: Awaited): Promise<ExitCode> {
  const status = await settle(client, awaited)
  show(options, status, statusView)
  return outcomeOf(status, awaited.cluster)
}

function resyncView({ stopped }: z.output<typeof resyncShape>, clusters: number): string[] {
  const skipped = stopped.map(
    (it) => `${it.cluster} is ${it.stopped}, so it is not resynced. Run "gatehouse resume ${it.cluster}" first.`,
  )
  if (stopped.length === 0) return ['The resync was requested.']
  return clusters > stopped.length ? [...skipped, 'The resync of the other clusters was requested.'] : skipped
}

export function addControlling(program: Command): void {
  clusterCommand(program, 'resync [cluster]', {
    summary: 'compare everything with the clusters and the clouds, and mend what differs',
    notes: `${WAITING}\nWith --config and --wait it does the work itself, so nothing else has to be running.`,
    examples: ['resync --wait -c gatehouse.yaml', 'resync prod --url https://gatehouse.example.com'],
  })
    .addOption(waitOption())
    .addOption(timeoutOption())
    .action((_: unknown, options: Options & Waiting) =>
      run(connect(options), async (client) => {
        const { cluster } = options
        const started = await withProgress('Comparing', () => client.post('resync', { cluster }))
        if (options.wait)
          return showWhenSettled(client, options, { cluster, timeout: options.timeout, resyncAt: started.at })
        // An earlier release does not say which clusters are stopped.
        const { stopped = [] } = started as Partial<typeof started>
        const clusters = stopped.length > 0 && !cluster ? (await client.get('status', {})).clusters.length : 1
        show(options, { ...started, stopped }, (answer) => resyncView(answer, clusters))
        if (clusters > stopped.length) remarkIfAlone(client)
        return EXIT.ok
      }),
    )

  clusterCommand(program, 'pause [cluster]', {
    summary: 'stop work for a cluster, leaving everything as it is',
    notes: 'A pass that has begun still ends. Objects with our finalizers cannot be deleted meanwhile.',
    examples: ['pause prod'],
  }).action((_: unknown, options: Options) =>
    run(connect(options), async (client) => {
      const answer = await client.post('pause', { cluster: await theCluster(client, options.cluster) })
      show(options, answer, ({ cluster, stopped = 'paused' }) => [`${cluster} is ${stopped}.`])
      return EXIT.ok
    }),
  )

  clusterCommand(program, 'resume [cluster]', {
    summary: 'take up work for a paused or drained cluster',
    notes: WAITING,
    examples: ['resume prod --wait'],
  })
    .addOption(waitOption())
    .addOption(timeoutOption())
    .action((_: unknown, options: Options & Waiting) =>
      run(connect(options), async (client) => {
        const cluster = await theCluster(client, options.cluster)
        const answer = await client.post('resume', { cluster })
        if (options.wait) return showWhenSettled(client, options, { cluster, timeout: options.timeout })
        show(options, answer, () => [`${cluster} is resumed.`])
        remarkIfAlone(client)
        return EXIT.ok
      }),
    )
}
