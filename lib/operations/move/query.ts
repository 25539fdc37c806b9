import { z } from 'zod'
import { unique } from '../../support/collections.ts'
import { canonicalHost } from '../../support/names.ts'
import { Refusal } from '../context.ts'
import { flag, word } from '../shapes.ts'

export const moveQuery = z.strictObject({
  hosts: z
    .union([z.string(), z.array(z.string())], { error: 'expected host names, separated by commas' })
    .optional()
    .describe('Host names, separated by commas'),
  all: flag.describe('Every host that `from` holds, in place of `hosts`'),
  from: word.optional().describe('The cluster that holds them now'),
  to: word
    .optional()
    .describe('The cluster that is to hold them. With `all`, each host may be left to go to a standby'),
  force: flag.describe('Go ahead although the target is not ready, lacks paths, or would drop the Access protection'),
  replaceRecord: flag.describe('Take the place of a DNS record that is not ours, and remember it'),
  restoreRecord: flag.describe('Put back the record that was replaced, and move nothing'),
})

export type MoveQuery = Omit<z.output<typeof moveQuery>, 'hosts'> & { hosts: string[] }

function mistakeIn({ hosts, all, from, to, force, replaceRecord, restoreRecord }: MoveQuery): string | undefined {
  if (all && hosts.length > 0) return 'Name hosts or use --all, not both'
  if (!all && hosts.length === 0) return 'Name the hosts, or use --all with --from CLUSTER'
  if (all && !from) return '--all needs --from CLUSTER'
  if (restoreRecord)
    return to || force || replaceRecord ? '--restore-record takes no --to, --force or --replace-record' : undefined
  if (!all && !to) return 'Name the cluster that is to hold the hosts, with --to CLUSTER'
  if (all && replaceRecord) return '--replace-record needs the hosts named'
  return from && from === to ? '--from and --to name the same cluster' : undefined
}

export function parseMove(given: z.output<typeof moveQuery>): MoveQuery {
  const names = [given.hosts ?? []].flat().flatMap((text) => text.split(/[\s,]+/))
  const query = { ...given, hosts: unique(names.filter(Boolean).map(canonicalHost)) }
  const mistake = mistakeIn(query)
  if (mistake) throw new Refusal('invalid', mistake)
  return query
}
