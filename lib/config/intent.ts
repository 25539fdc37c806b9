import type { z } from 'zod'
import { locate, type Path, type Tree } from './tree.ts'

type Scalar = Extract<Tree, { kind: 'scalar' }>

interface Mismatch {
  path: Path
  expected?: string
}

function mismatchesIn(issue: z.core.$ZodIssue, base: Path = []): Mismatch[] {
  const path = [...base, ...issue.path]
  if (issue.code === 'invalid_type') return [{ path, expected: issue.expected }]
  if (issue.code === 'invalid_value') return [{ path }]
  if (issue.code !== 'invalid_union') return []
  const inner = issue.errors.flat().flatMap((each) => mismatchesIn(each, path))
  // An empty secret is a mistake, not an empty `{env: ...}`.
  return inner.filter(({ expected }) => expected === 'string')
}

function meaningOf({ value, spelling }: Scalar, expected: string | undefined): { value: unknown } | undefined {
  if (value === null) {
    // `name: null` takes back what a merge brought in; `name:` opens a section with nothing in it.
    if (spelling !== '') return { value: undefined }
    return expected === 'object' || expected === 'record' ? { value: {} } : undefined
  }
  if (expected === 'string') return { value: spelling }
  if (expected === 'number' && /^-?\d+(\.\d+)?$/.test(spelling)) return { value: Number(spelling) }
  if (expected === 'boolean' && /^(true|yes|on)$/i.test(spelling)) return { value: true }
  if (expected === 'boolean' && /^(false|no|off)$/i.test(spelling)) return { value: false }
  return undefined
}

/**
 * YAML guesses a scalar's type from its looks. Where the schema expects another, this reads the spelling again as
 * that: `0123` where text belongs is the text "0123". Each scalar is read again once at most, and noted in `reread`.
 */
export function followIntent(tree: Tree, issues: z.core.$ZodIssue[], reread: Set<Tree>): boolean {
  const before = reread.size
  for (const { path, expected } of issues.flatMap((issue) => mismatchesIn(issue))) {
    const { found } = locate(tree, path)
    if (found?.kind !== 'scalar' || reread.has(found)) continue
    const meant = meaningOf(found, expected)
    if (!meant) continue
    found.value = meant.value
    reread.add(found)
  }
  return reread.size > before
}
