import { counted } from '../../support/text.ts'
import type { Answer } from '../client.ts'
import { colors, table } from '../output.ts'

const { green, yellow, red, dim, bold } = colors

const SIGNS = { ok: green('✓'), warning: yellow('!'), failed: red('✗'), skipped: dim('-') }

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
