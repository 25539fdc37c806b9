import { isAbsolute, sep } from 'node:path'
import { pathToFileURL } from 'node:url'
import manifest from '../../../package.json' with { type: 'json' }
import type { Verdict } from '../../check/check.ts'
import { unique } from '../../support/collections.ts'
import { sentence } from '../../support/text.ts'
import { textOf } from './check.ts'

const LEVELS = { error: 'error', warning: 'warning', info: 'note' }

const uriOf = (file: string): string =>
  isAbsolute(file) ? pathToFileURL(file).href : file.split(sep).map(encodeURIComponent).join('/')

/** In a message, square brackets make a link, and braces a placeholder. */
const escaped = (text: string): string => text.replace(/[[\]\\]/g, '\\$&').replace(/[{}]/g, '$&$&')

/** What is unknown is left out, since code scanning would show it as an alert. */
export function sarifOf({ problems }: Verdict): object {
  const rules = unique(problems.map(({ code }) => code)).map((id) => ({ id }))
  const results = problems.map((finding) => ({
    ruleId: finding.code,
    level: LEVELS[finding.severity],
    message: { text: escaped(textOf(finding) + (finding.fix ? ` Fix: ${sentence(finding.fix)}` : '')) },
    locations: [
      { physicalLocation: { artifactLocation: { uri: uriOf(finding.file) }, region: { startLine: finding.line } } },
    ],
  }))
  return {
    version: '2.1.0',
    runs: [{ tool: { driver: { name: 'Gatehouse', version: manifest.version, rules } }, results }],
  }
}
