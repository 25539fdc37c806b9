import { InvalidArgumentError, Option, type Command } from 'commander'
import { HISTORY_KINDS, type HistoryEntry } from '../state/history.ts'
import { everyPage } from './client.ts'
import { clusterCommand, EXIT, looking } from './command.ts'
import type { Options } from './options.ts'
import { show } from './output.ts'
import { historyView } from './views/history.ts'

type HistoryOptions = Options & { kind?: HistoryEntry['kind']; limit?: number; next?: string; all?: boolean }

const SCREENFUL = 50

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Expected a whole number above 0.')
  return Number(text)
}

export function addHistory(program: Command): void {
  clusterCommand(program, 'history [host]', {
    summary: 'show who changed what, and when, newest first',
    notes: `On a terminal it shows ${SCREENFUL} entries at a time. With --json, or into a pipe, it shows them all.`,
    examples: ['history', 'history shop.example.com', 'history --kind approval --cluster prod --json'],
  })
    .addOption(new Option('--kind <kind>', 'only entries of this kind').choices(HISTORY_KINDS))
    .addOption(new Option('--limit <entries>', 'how many to show').argParser(count))
    .option('--next <cursor>', 'go on where the page before ended')
    .addOption(new Option('--all', 'show every entry').conflicts(['limit', 'next']))
    .action((host: string | undefined, options: HistoryOptions) =>
      looking(options, async (client) => {
        const { cluster, kind, limit, next, all } = options
        const read = (page: { limit: number; next?: string }) => client.get('history', { cluster, host, kind, ...page })
        const isPaged = !all && (!!(limit ?? next) || (process.stdout.isTTY && !options.json))
        show(options, await (isPaged ? read({ limit: limit ?? SCREENFUL, next }) : everyPage(read, 500)), historyView)
        return EXIT.ok
      }),
    )
}
