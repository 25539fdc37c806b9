import type { Kind } from '../contract/index.ts'
import { bloomFilter } from '../support/bloom.ts'
import { memoised } from '../support/collections.ts'

/** A key keeps at most this many entries for a kind. Beyond it they become one, with a filter. */
const MOST_ENTRIES = 16
const ANY = '*'

/** Names come from users' fields, and may be anything. */
const safe = (part: string): string =>
  /^[\w.-]{1,253}$/.test(part) ? part : encodeURIComponent(part.slice(0, 253).toWellFormed()).slice(0, 253)

/** What a key has read, as `group/resource/namespace/name`. A fifth part is a filter of the places that it covers. */
export class Reads {
  readonly #byKind = new Map<string, Map<string, Set<string>>>()

  /** Without a name it is a list; a list without a namespace covers them all. */
  note(kind: Kind, namespace: string | undefined, name?: string): void {
    const byNamespace = memoised(this.#byKind, `${kind.group}/${kind.resource}`, () => new Map<string, Set<string>>())
    memoised(byNamespace, namespace ? safe(namespace) : name ? '' : ANY, () => new Set<string>()).add(
      name ? safe(name) : ANY,
    )
  }

  entries(): string[] {
    return [...this.#byKind]
      .flatMap(([kind, byNamespace]) => narrowest(byNamespace).map((place) => `${kind}/${place}`))
      .sort()
  }
}

function narrowest(byNamespace: Map<string, Set<string>>): string[] {
  if (byNamespace.has(ANY)) return [`${ANY}/${ANY}`]
  const places = [...byNamespace].flatMap(([namespace, names]) =>
    (names.has(ANY) ? [ANY] : [...names]).map((name) => `${namespace}/${name}`),
  )
  if (places.length <= MOST_ENTRIES) return places
  const [only, another] = byNamespace.keys()
  const widened = `${only && another === undefined ? only : ANY}/${ANY}`
  const filter = bloomFilter(places)
  return [filter ? `${widened}/${filter}` : widened]
}
