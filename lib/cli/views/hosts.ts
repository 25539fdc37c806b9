import type { Health, Host, HostStep } from '../../hosts/host.ts'
import { describeHolders } from '../../hosts/standbys.ts'
import { sentence } from '../../support/text.ts'
import type { Answer } from '../client.ts'
import { colors, table } from '../output.ts'

const { green, yellow, red, dim } = colors

const MOST_OBJECTS = 3

export const PAINTS = { failing: red, waiting: yellow, ready: green, leaving: dim }
const SIGNS: Record<Health, string> = { failing: '✗', waiting: '…', ready: '✓', leaving: '-' }

function healthOf({ health, outdated, standby }: Host): string {
  const shown = health === 'ready' && outdated ? yellow('ready, out of date') : PAINTS[health](health)
  return standby ? `${shown}, standby` : shown
}

function troubleOf({ health, cause, outdated, unverified, objects, chain, holder }: Host): string {
  const why = cause ?? outdated
  if (why) return health === 'failing' || !cause ? `${sentence(why.message)} Fix: ${why.fix}` : why.message
  const [remark = ''] = [
    ...(unverified ? [`Not verified: ${unverified}`] : []),
    ...chain.flatMap(
      ({ health, problem, stage }) => (health === 'ready' && !(holder && stage === 'dns') && problem) || [],
    ),
    ...objects.flatMap(({ warnings }) => warnings),
  ]
  return remark
}

function remarkOn(host: Host): string {
  const remarks = [troubleOf(host), ...describeHolders(host)].filter(Boolean)
  return remarks.length > 1 ? remarks.map(sentence).join(' ') : remarks.join()
}

export function hostsView({ items }: Answer<'hosts'>): string[] {
  if (items.length === 0) return ['No hosts.']
  const rows = items.map((host) => {
    const names = host.objects.map(({ name }) => name)
    const more = names.length > MOST_OBJECTS ? ` and ${names.length - MOST_OBJECTS} more` : ''
    return [host.cluster, host.host, healthOf(host), names.slice(0, MOST_OBJECTS).join(', ') + more, remarkOn(host)]
  })
  return table(rows, { header: ['CLUSTER', 'HOST', 'HEALTH', 'OBJECTS', ''] })
}

const rowOf = ({ health, outdated, label, name, problem, unverified }: HostStep): string[] => [
  outdated ? yellow('!') : PAINTS[health](SIGNS[health]),
  label,
  name,
  problem ?? (unverified ? `Not verified: ${unverified}` : ''),
]

/** A heading, and a line for each thing that the host depends on. */
export const chainView = (host: Host, indent: string): string[] => [
  '',
  `${colors.bold(host.host)} is ${healthOf(host)}`,
  ...describeHolders(host).map((line) => indent + sentence(line)),
  ...table(host.chain.map(rowOf), { indent }),
]
