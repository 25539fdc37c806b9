import { inCharge } from '../../operations/clusters.ts'
import type { ClusterStatus, ControllerStatus } from '../../operations/inspect/status.ts'
import { counted } from '../../support/text.ts'
import type { Answer } from '../client.ts'
import { colors, relative, table } from '../output.ts'

const { green, yellow, red, bold } = colors

const HEADER = ['CLUSTER', 'CONTROLLER', 'STATE', 'KEYS', 'PENDING', 'FAILING', 'HELD', 'LAST EVENT', 'LAST RESYNC']
const MOST_FAILING = 10

function stateOf({ stopped, controllers }: ClusterStatus, own: ControllerStatus): string {
  if (stopped) return yellow(stopped)
  if (!inCharge(controllers).includes(own)) return yellow('not configured')
  if (own.error ?? own.failingKeys > 0) return red('failing')
  if (own.held > 0) return yellow('held')
  if (own.observing) return yellow('observing')
  return own.succeededAt === undefined && own.keys === 0 ? yellow('not started') : green('active')
}

function rowsOf(cluster: ClusterStatus, now: number): string[][] {
  if (cluster.controllers.length === 0) return [[cluster.name, '', cluster.stopped ?? '']]
  return cluster.controllers.map((own) => [
    cluster.name,
    own.controller,
    stateOf(cluster, own),
    ...[own.keys, own.pending, own.failingKeys, own.held].map(String),
    relative(cluster.lastEventAt, now),
    relative(own.succeededAt, now),
  ])
}

function notesOn({ name, attention, failing, failingKeys, controllers }: ClusterStatus, now: number): string[] {
  const failures = failing.slice(0, MOST_FAILING).map(({ key, error, dueAt }) => {
    const again = dueAt === undefined ? '' : ` (again ${relative(Math.max(now, dueAt), now)})`
    return `${red('✗')} ${key}: ${error}${again}`
  })
  const notes = [
    ...attention.map((sentence) => `${yellow('!')} ${sentence}`),
    ...failures,
    ...(failingKeys > MOST_FAILING ? [`  and ${failingKeys - MOST_FAILING} more`] : []),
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
  return [...table(rows, { header: HEADER }), ...clusters.flatMap((cluster) => notesOn(cluster, now))]
}

const SIGNS = { ok: green('✓'), warning: yellow('!'), failed: red('✗'), skipped: colors.dim('-') }

export function doctorView({ checks }: Answer<'doctor'>): string[] {
  const rows = checks.flatMap(({ cluster, controller, check, result, detail, fix }) => [
    [SIGNS[result], [cluster, controller, check].filter(Boolean).join(' '), detail],
    ...(fix ? [['', '', `${bold('Fix:')} ${fix}`]] : []),
  ])
  const count = (wanted: string) => checks.filter(({ result }) => result === wanted).length
  return [
    ...table(rows),
    '',
    bold(`${count('ok')} passed, ${counted(count('warning'), 'warning')}, ${count('failed')} failed.`),
  ]
}
