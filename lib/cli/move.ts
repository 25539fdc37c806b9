import type { Command } from 'commander'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Host } from '../hosts/host.ts'
import { unique } from '../support/collections.ts'
import { SECOND } from '../support/time.ts'
import { everyPage } from './client.ts'
import { connect, run } from './command.ts'
import { guardedCommand, perform, type FollowUp, type GuardedOptions } from './guarded.ts'
import { withProgress } from './output.ts'

type Options = GuardedOptions &
  Partial<Record<'all' | 'force' | 'replaceRecord' | 'restoreRecord', boolean>> & { from?: string; to?: string }

const recordOf = ({ chain }: Host) => chain.find(({ stage }) => stage === 'dns')

/** Waits until DNS leads to the new holders, or one of them reports why it cannot. */
const afterMove: FollowUp = (client, { plan }, timeout) =>
  withProgress('Waiting for DNS', async () => {
    const deadline = Date.now() + timeout
    const names = new Set(plan.items.map(({ name }) => name))
    await client.helpOut()
    for (let pause = 100; ; pause = Math.min(2 * SECOND, pause * 1.5)) {
      const query = names.size === 1 ? { host: [...names][0] } : {}
      const { items } = await everyPage((page) => client.get('hosts', { ...query, ...page }), 1000)
      const held = items.filter(({ host, cluster, holder }) => names.has(host) && cluster === holder)
      const open = held.filter(
        (host) => host.moving ?? (recordOf(host)?.health !== 'ready' || !!recordOf(host)?.problem),
      )
      if (open.length === 0) return []
      const isRefused = (host: Host) =>
        recordOf(host)?.health === 'failing' && (recordOf(host)?.retryAt ?? 0) > deadline
      if (Date.now() >= deadline || open.every(isRefused))
        return unique(
          open.map((it) => `${it.host} has not arrived in ${it.cluster}${it.cause ? `: ${it.cause.message}` : ''}`),
        )
      await sleep(pause)
    }
  })

export function addMove(program: Command): void {
  guardedCommand(program, 'move [hosts...]', {
    summary: 'hand hosts to another cluster, with no gap',
    notes: 'The target must name the hosts already. The old route stays, so going back is the same command.',
    examples: [
      'move shop.example.com --to green',
      'move --all --from blue --to green',
      'move shop.example.com --to prod --replace-record',
      'move shop.example.com --restore-record',
    ],
  })
    .option('--to <cluster>', 'the cluster that is to hold them')
    .option('--all', 'every host of --from; without --to, each goes to a standby that is ready')
    .option('--from <cluster>', 'the cluster that holds them now')
    .option('--force', 'go ahead although the target is not ready, lacks paths, or would drop the Access protection')
    .option('--replace-record', 'take the place of a DNS record that is not ours, and remember it')
    .option('--restore-record', 'put back the record that --replace-record took the place of')
    .option('--no-wait', 'do not wait until DNS has changed')
    .action((hosts: string[], options: Options) =>
      run(connect(options, { writes: !options.dryRun }), (client) => {
        const { all, from, to, force, replaceRecord, restoreRecord } = options
        const input = { hosts: hosts.join(',') || undefined, all, from, to, force, replaceRecord, restoreRecord }
        return perform(client, { operation: 'move', input }, options, restoreRecord ? undefined : afterMove)
      }),
    )
}
