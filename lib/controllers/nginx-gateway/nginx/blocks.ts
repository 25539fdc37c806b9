import { digest } from '../../../support/hash.ts'

/** Blocks that may be asked for many times and are written once. Each is named after its content. */
export class Blocks {
  readonly #byHead = new Map<string | undefined, string[]>()

  add(...blocks: string[][]): void {
    for (const lines of blocks) this.#byHead.set(lines[0], lines)
  }

  all(): string[][] {
    return [...this.#byHead.values()]
  }
}

/** Long enough that one tenant cannot search for a name that another's block has. */
export const nameFor = (content: unknown): string => digest(content, 16)
