import { keyName, type Change, type Key } from '../contract/index.ts'
import { inParallel } from '../support/batches.ts'
import { membership } from '../support/bloom.ts'
import { groupBy, unique } from '../support/collections.ts'
import type { ItemKey, Table } from './table.ts'

/** With more prefixes than this, one query for the whole kind is quicker. */
const MOST_QUERIES = 6

/**
 * A read is `group/resource/namespace/name`, where a list has `*` as its name and perhaps as its namespace. A list that
 * stands for many single reads has a filter of their places as a fifth part.
 */
function itemKey(key: Key, read: string): ItemKey {
  const [group = '', resource = '', namespace = '', name = ''] = read.split('/')
  const what = name === '*' ? `list#${namespace}` : `object#${namespace}/${name}`
  return { pk: `reads#${key.cluster}#${group}/${resource}`, sk: `${what}#${keyName(key)}` }
}

/** The beginnings of the sort keys of every read that the change may have outdated. */
function prefixesFor({ namespace, name }: Change): string[] {
  if (!name && !namespace) return ['']
  const objects = `object#${namespace ?? ''}/${name ? `${name}#` : ''}`
  return namespace ? ['list#*#', `list#${namespace}#`, objects] : ['list#*#', objects]
}

/** Returns the changes that may be to a place in the filter. A name that reads escape cannot be looked up in it. */
function passing(filter: string | undefined, changes: Change[]): Change[] {
  if (!filter) return changes
  const mayHave = membership(filter)
  return changes.filter(
    ({ namespace = '', name = '' }) =>
      !/^[\w.-]+$/.test(name) || mayHave(`${namespace}/${name}`) || mayHave(`${namespace}/*`),
  )
}

function fewQueries(prefixes: string[]): string[] {
  const byNamespace = unique(prefixes.map((prefix) => prefix.replace(/\/.*/, '/')))
  const choices = prefixes.includes('') ? [] : [prefixes, byNamespace]
  return choices.find((choice) => choice.length <= MOST_QUERIES) ?? ['']
}

/** Which keys read which objects. */
export class Dependencies {
  constructor(private readonly table: Table) {}

  async store(key: Key, added: string[], dropped: string[]): Promise<void> {
    const place = ({ pk, sk }: ItemKey) => `${pk} ${sk}`
    const puts = added.map((read) => ({ ...itemKey(key, read), key, filter: read.split('/')[4] }))
    const deletes = new Map(dropped.map((read) => itemKey(key, read)).map((item) => [place(item), item]))
    // A new filter replaces the old one in the same item.
    for (const item of puts) deletes.delete(place(item))
    await this.table.batch(puts, [...deletes.values()])
  }

  /** The keys that read what changed, each with the changes that concern it. A key may appear more than once. */
  async dependants(changes: Change[]): Promise<{ key: Key; changes: Change[] }[]> {
    const byKind = groupBy(changes, ({ cluster, group, resource }) => `reads#${cluster}#${group}/${resource}`)
    const found = await inParallel([...byKind], async ([pk, ofKind]) => {
      const pairs = ofKind.flatMap((change) => prefixesFor(change).map((prefix) => ({ prefix, change })))
      const byPrefix = groupBy(pairs, ({ prefix }) => prefix)
      const pages = await inParallel(fewQueries([...byPrefix.keys()]), (prefix) =>
        this.table.query<{ key: Key; filter?: string }>(pk, { prefix }),
      )
      return pages.flat().map(({ sk, key, filter }) => {
        const read = sk.slice(0, sk.length - keyName(key).length)
        const matching = ['', read, ...(read.includes('/') ? [read.replace(/\/.*/, '/')] : [])]
        const candidates = matching.flatMap((prefix) => byPrefix.get(prefix) ?? []).map(({ change }) => change)
        return { key, changes: passing(filter, candidates) }
      })
    })
    return found.flat().filter((dependant) => dependant.changes.length > 0)
  }
}
