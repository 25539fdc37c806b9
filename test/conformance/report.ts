import { readFile, writeFile } from 'node:fs/promises'
import { isDeepStrictEqual } from 'node:util'
import { parse } from 'yaml'

export const PUBLISHED = 'docs/reference/conformance-report.yaml'
const PAGE = 'docs/reference/conformance.md'
const HEADING =
  '# The official suite, with a simulated node: see conformance.md. `npm run conformance -- --report` writes this.\n'
const TABLE = /^\| Profile \|.*\n(\|.*\n)+/m

interface Level {
  statistics: { Passed: number }
  unsupportedFeatures?: string[]
}

interface Report {
  profiles: { name: string; core: Level; extended?: Level }[]
}

/** The figures, as a Markdown table. */
export function tableOf(report: string): string {
  const rows = (parse(report) as Report).profiles.map(({ name, core, extended }) => [
    name,
    core.statistics.Passed,
    extended?.statistics.Passed ?? 0,
    extended?.unsupportedFeatures?.join(', ') ?? '',
  ])
  const heading = ['Profile', 'Core tests passed', 'Extended tests passed', 'Features not claimed']
  const line = (cells: (string | number)[]) => `| ${cells.join(' | ')} |\n`
  return [line(heading), '|---|---|---|---|\n', ...rows.map(line)].join('')
}

export async function publish(report: string): Promise<void> {
  await writeFile(PUBLISHED, HEADING + report)
  await writeFile(PAGE, (await readFile(PAGE, 'utf8')).replace(TABLE, tableOf(report)))
}

/** Whether the docs have this result. When it was run, and on which release of Gatehouse, may differ. */
export async function isPublished(report: string): Promise<boolean> {
  const resultIn = (text: string) => ({ ...(parse(text) as Report), date: undefined, implementation: undefined })
  const [published, page] = await Promise.all([readFile(PUBLISHED, 'utf8'), readFile(PAGE, 'utf8')])
  return isDeepStrictEqual(resultIn(published), resultIn(report)) && page.includes(tableOf(report))
}
