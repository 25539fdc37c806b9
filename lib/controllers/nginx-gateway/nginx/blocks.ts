import { digest } from '../../../support/hash.ts'

/** Long enough that one tenant cannot search for a name that another's block has. */
export const nameFor = (content: unknown): string => digest(content, 16)

/** Stands for the directory of the files until that is known. No quoted text can hold it. */
export const DIRECTORY = '\0'

/** Blocks and files that may be asked for many times and are written once. Each is named after its content. */
export class Blocks {
  readonly #byHead = new Map<string | undefined, string[]>()
  readonly files = new Map<string, string>()

  add(lines: string[]): void {
    this.#byHead.set(lines[0], lines)
  }

  /** Returns its path. */
  file(content: string, extension: string): string {
    const name = `${nameFor(content)}.${extension}`
    this.files.set(name, content)
    return `${DIRECTORY}/${name}`
  }

  include(other: Blocks): void {
    for (const [head, lines] of other.#byHead) this.#byHead.set(head, lines)
    for (const [name, content] of other.files) this.files.set(name, content)
  }

  lines(): string[] {
    return [...this.#byHead.values()].flat()
  }
}

/** Returns directives, and adds what they need of upstreams, variables and files. */
export type Directives = (shared: Blocks) => string[]

/** Directives that take one value, by name. Those without a value are left out. */
export type Values = Record<string, string | number | undefined>

export const directivesFor = (values: Values): string[] =>
  Object.entries(values).flatMap(([name, value]) => (value === undefined ? [] : `${name} ${value};`))
