import type { z } from 'zod'
import { oneLine } from '../support/text.ts'
import { jsonSchema } from './json-schema.ts'
import { adviceFor } from './suggest.ts'
import { locate, type Path, type Tree } from './tree.ts'

const MOST_PROBLEMS = 20

type Issue = z.core.$ZodIssue

const KINDS: Record<string, string> = {
  array: 'a list',
  boolean: 'true or false',
  int: 'a whole number',
  number: 'a number',
  object: 'a mapping of keys to values',
  record: 'a mapping of keys to values',
  string: 'text',
}

/** Words for what zod would say in its own terms. No message holds the value, which may be a secret. */
export const wording: z.core.$ZodErrorMap = (issue) => {
  if (issue.code === 'invalid_type') return `expected ${KINDS[issue.expected] ?? issue.expected}`
  if (issue.code === 'invalid_value') return `expected one of ${issue.values.join(', ')}`
  if (issue.code !== 'too_small' && issue.code !== 'too_big') return undefined
  const [side, limit] = issue.code === 'too_small' ? ['least', issue.minimum] : ['most', issue.maximum]
  const unit = issue.origin === 'array' ? ' in the list' : issue.origin === 'string' ? ' characters' : ''
  return issue.inclusive ? `expected at ${side} ${String(limit)}${unit}` : undefined
}

function whatIsThere(found: Tree | undefined): string {
  if (!found || (found.kind === 'scalar' && found.value === undefined)) return ', but it is missing'
  return found.kind === 'scalar' && found.value === null ? ', but it is empty' : ''
}

const printable = (path: Path): string =>
  path.map((step) => oneLine(String(step).replace(/\p{C}/gu, ' '), 64)).join('.') || 'the file'

/** One line a mistake, in the order of the file: where it is, the key, and what was expected. */
export function describeIssues(issues: Issue[], tree: Tree, file: string): string {
  const problems = issues
    .flatMap((issue) => {
      const paths = issue.code === 'unrecognized_keys' ? issue.keys.map((key) => [...issue.path, key]) : [issue.path]
      return paths.map((path) => ({ issue, path, ...locate(tree, path) }))
    })
    .sort((a, b) => a.line - b.line)

  const schema = jsonSchema()
  const lines = problems.slice(0, MOST_PROBLEMS).map(({ issue, path, found, line }) => {
    const at = `${file}:${line}: ${printable(path)}`
    if (issue.code === 'unrecognized_keys')
      return `${at}: unknown key; ${adviceFor(schema, issue.path, String(path.at(-1)).slice(0, 100))}`
    if (issue.code === 'invalid_key') return `${at}: ${issue.issues[0]?.message ?? issue.message}`
    return `${at}: ${issue.message}${issue.code === 'custom' ? '' : whatIsThere(found)}`
  })
  if (problems.length > MOST_PROBLEMS) lines.push(`and ${problems.length - MOST_PROBLEMS} more`)
  return lines.join('\n')
}
