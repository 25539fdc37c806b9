import { locate, type Path, type Tree } from '../config/tree.ts'
import { problemMaker, type Catalogue, type Problem } from '../contract/index.ts'

/** What keeps a document from ever reaching a controller. */
export const FILE_PROBLEMS = {
  InvalidYaml: { severity: 'error', fix: 'Correct the line. A template must be rendered first' },
  InvalidManifest: { severity: 'error' },
  DuplicateObject: { severity: 'warning', fix: 'Remove one of them, or check the files apart' },
} satisfies Catalogue

export const fileProblem = problemMaker(FILE_PROBLEMS)

export interface Place {
  file: string
  line: number
}

export type Finding = Place & Omit<Problem, 'reason' | 'transient'>

/** `spec.rules[0].host` and `metadata.annotations["a.b/c"]`, step by step. */
const stepsIn = (field: string): Path =>
  [...field.matchAll(/\["(.*?)"\]|[^.[\]]+/g)].map(([step, quoted]) => quoted ?? step)

export const fieldAt = (path: Path): string =>
  path
    .map((step) =>
      typeof step === 'number' ? `[${step}]` : /^\w+$/.test(String(step)) ? `.${String(step)}` : `["${String(step)}"]`,
    )
    .join('')
    .replace(/^\./, '')

/** At the line of its field, or of the nearest thing to it that the document has. */
export function placed(problem: Problem, { file, tree }: { file: string; tree: Tree }): Finding {
  const { code, severity, object, field, hosts, message, missing } = problem
  const { line } = locate(tree, stepsIn(field ?? ''))
  const fix = problem.fix ?? (severity === 'info' ? undefined : `Correct ${field ?? 'the object'}`)
  return {
    file,
    line,
    code,
    severity,
    object: object && { ...object, uid: undefined },
    field,
    hosts,
    message,
    fix,
    missing,
  }
}
