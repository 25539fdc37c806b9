import { HEALTHS } from '../../hosts/host.ts'
import { inCharge } from '../../operations/clusters.ts'
import type { ClusterStatus, ControllerStatus } from '../../operations/inspect/status.ts'
import { cutsOff, type Trouble } from '../../operations/inspect/troubles.ts'
import { counted } from '../../support/text.ts'
import type { Answer } from '../client.ts'
import { colors, relative, table } from '../output.ts'
import { PAINTS } from './hosts.ts'

const { green, yellow, red, bold } = colors

const HEADER = ['CLUSTER', 'CONTROLLER', 'STATE', 'KEYS', 'PENDING', 'FAILING', 'HELD', 'LAST EVENT', 'LAST RESYNC']
const MOST_FAILING = 10

const CUT_OFF: Partial<Record<Trouble['code'], string>> = {
  ClusterChanged: 'another cluster',
  ClusterUnreachable: 'unreachable',
  ClusterRefuses: 'refused',
  NeverConnected: 'never connected',
}

/** A state that every controller of the cluster shares. */
function clusterState({ stopped, troubles }: ClusterStatus): string | undefined {
  const cutOff = troubles.map(({ code }) => CUT_OFF[code]).find(Boolean)
  return stopped ? yellow(stopped) : cutOff && red(cutOff)
}

/** A controller is failing when it cannot resync. One key's error may concern one host among thousands. */
function stateOf({ controllers }: ClusterStatus, own: ControllerStatus): string {
  if (!inCharge(controllers).includes(own)) return yellow('not configured')
  if (own.error) return red('failing')
  if (own.held > 0) return yellow('held')
  if (own.observing) return yellow('observing')
  if (own.succeededAt === undefined) return yellow(own.keys === 0 ? 'not started' : 'never resynced')
  if (own.overdue) return red('overdue')
  return own.failingKeys > 0 ? yellow('active, with errors') : green('active')
}

function rowsOf(cluster: ClusterStatus, now: number): string[][] {
  const shared = clusterState(cluster)
  if (cluster.controllers.length === 0) return [[cluster.name, '', shared ?? '']]
  return cluster.controllers.map((own) => [
    cluster.name,
    own.controller,
    shared ?? stateOf(cluster, own),
    ...[own.keys, own.pending, own.failingKeys, own.held].map(String),
    relative(cluster.lastEventAt, now),
    relative(own.succeededAt, now),
  ])
}

function headline(clusters: ClusterStatus[]): string {
  const total = (count: (cluster: ClusterStatus) => number) => clusters.reduce((sum, one) => sum + count(one), 0)
  const healths = HEALTHS.map((health) => [total(({ hosts }) => hosts[health]), health, PAINTS[health]] as const)
  const marks = [
    [total(({ outdatedHosts }) => outdatedHosts), 'out of date', yellow],
    [total(({ unverifiedHosts }) => unverifiedHosts), 'not verified', yellow],
  ] as const
  const [counts, remarks] = [healths, marks].map((parts) =>
    parts.flatMap(([count, words, paint]) => (count > 0 ? paint(`${count} ${words}`) : [])).join(', '),
  )
  return `${bold('Hosts:')} ${counts ? counts : 'none'}${remarks ? ` (${remarks})` : ''}`
}

const fixLine = (fix: string): string => `  ${bold('Fix:')} ${fix}`

function failingHostsOf({ name, hosts, failingHosts }: ClusterStatus): string[] {
  const more = hosts.failing - failingHosts.length
  return [
    ...failingHosts.flatMap(({ host, cause: { object, message, fix } }) => [
      `${red('✗')} ${host}${object ? ` (${object})` : ''}: ${message}`,
      fixLine(fix),
    ]),
    ...(more > 0 ? [`  and ${more} more: gatehouse hosts --cluster ${name} --health failing`] : []),
  ]
}

function failingKeysOf({ failing, failingKeys, troubles }: ClusterStatus, now: number): string[] {
  if (troubles.some(cutsOff)) return []
  const failures = failing.slice(0, MOST_FAILING).map(({ key, error, dueAt }) => {
    const again = dueAt === undefined ? '' : ` (again ${relative(Math.max(now, dueAt), now)})`
    return `${red('✗')} ${key}: ${error}${again}`
  })
  return [...failures, ...(failingKeys > MOST_FAILING ? [`  and ${failingKeys - MOST_FAILING} more`] : [])]
}

function notesOn(cluster: ClusterStatus, now: number): string[] {
  const { name, attention, troubles, controllers } = cluster
  const notes = [
    ...attention.flatMap((sentence) => [
      `${yellow('!')} ${sentence}`,
      ...troubles.filter(({ message }) => message === sentence).map(({ fix }) => fixLine(fix)),
    ]),
    ...failingHostsOf(cluster),
    ...failingKeysOf(cluster, now),
    ...controllers.flatMap(({ controller, observing, plannedSteps = 0, findings = [] }) => [
      ...(observing
        ? [`· ${controller} only observes, as ${observing}; it would take ${counted(plannedSteps, 'step')}`]
        : []),
      ...findings.map((finding) => `· ${controller}: ${finding}`),
    ]),
  ]
  return notes.length > 0 ? ['', bold(name), ...notes.map((note) => `  ${note}`)] : []
}

export function statusView({ clusters, now }: Answer<'status'>): string[] {
  if (clusters.length === 0) return ['No cluster is configured or on record.']
  const rows = clusters.flatMap((cluster) => rowsOf(cluster, now))
  return [
    headline(clusters),
    '',
    ...table(rows, { header: HEADER }),
    ...clusters.flatMap((cluster) => notesOn(cluster, now)),
  ]
}
