import type { Observation } from '../contract/index.ts'
import { all } from '../support/batches.ts'
import type { Pass } from './pass.ts'
import type { Want } from './want.ts'

interface Look {
  hash?: string
  done: Promise<void>
  observation?: Observation
}

/** What a pass has seen of the resources that it wants. Each is observed once for a spec, whoever asks first. */
export class Observations {
  readonly #looks = new Map<string, Look>()

  constructor(private readonly pass: Pass) {}

  of({ id }: Want): Observation | undefined {
    return this.#looks.get(id)?.observation
  }

  async lookAt(wants: Want[]): Promise<void> {
    const unseen = wants.filter(({ id, hash }) => this.#looks.get(id)?.hash !== hash)
    const items = unseen.map(({ id, hash, resource: { type, name, spec, sharing } }) => {
      const record = this.pass.ledger.get(id)
      return { type, name, spec, sharing, record, changed: record?.specHash !== hash }
    })
    const done = this.pass.observe(items).then((observations) => {
      for (const [i, look] of looks.entries()) look.observation = observations[i]
    })
    const looks = unseen.map(({ id, hash }) => {
      const look: Look = { hash, done }
      this.#looks.set(id, look)
      return look
    })
    await all([...new Set([done, ...wants.flatMap(({ id }) => this.#looks.get(id)?.done ?? [])])])
  }
}
