import {
  ABSENT,
  addressOf,
  postponed,
  type Context,
  type Driver,
  type Item,
  type Kind,
  type KubeObject,
  type Observation,
  type Operation,
  type Outcome,
  type ResourceRecord,
} from '../contract/index.ts'
import { eachAlone } from '../support/batches.ts'
import { unique } from '../support/collections.ts'
import { same } from '../support/hash.ts'
import { SECOND } from '../support/time.ts'

/** A list in someone else's object that we and others both write. */
export interface SharedList<Entry, T extends KubeObject> {
  type: string
  kind: Kind
  subresource?: string
  read(object: T): Entry[]
  /** The merge patch that sets the list. */
  write(entries: Entry[], object: T): { metadata?: object; [field: string]: unknown }
  identify(entry: Entry): string
  /** Whether an entry is ours although no record says so. There is no `spec` on the way out. */
  owns?(entry: Entry, context: Context, spec: EntriesSpec<Entry> | undefined): boolean
  /** Builds the list where order matters. By default ours keep their places, and new ones go last. */
  merge?(current: Entry[], ours: Entry[], isOurs: (entry: Entry) => boolean): Entry[]
}

/** The resource's name is `<namespace>/<name>` of the object, or its name alone, and may end in `#<anything>`. */
export interface EntriesSpec<Entry> {
  entries: Entry[]
  /** For `owns`: the object is someone else's, so an entry that only looks like ours is theirs. */
  foreign?: true
}

/** The identities of the entries that are, or may be, ours. */
export const recordedEntries = (record: ResourceRecord | undefined): string[] =>
  (record?.outputs.entries ?? []) as string[]

/** Merges our entries into a shared list, and takes out only what we put in. Writes are guarded by `resourceVersion`. */
export function entriesDriver<Entry, T extends KubeObject>(list: SharedList<Entry, T>): Driver<EntriesSpec<Entry>> {
  const identify = (entry: Entry) => list.identify(entry)

  function read(name: string, { kube }: Context): Promise<T | undefined> {
    const [objectName = '', namespace] = name.replace(/#.*/, '').split('/').reverse()
    return kube.get<T>(list.kind, namespace, objectName)
  }

  function merged(
    object: T,
    spec: EntriesSpec<Entry> | undefined,
    record: ResourceRecord | undefined,
    context: Context,
  ): Entry[] {
    const ours = spec?.entries ?? []
    const wanted = new Map(ours.map((entry) => [identify(entry), entry]))
    const recorded = new Set(recordedEntries(record))
    const isOurs = (entry: Entry) =>
      wanted.has(identify(entry)) || recorded.has(identify(entry)) || !!list.owns?.(entry, context, spec)
    const current = list.read(object)
    if (list.merge) return list.merge(current, ours, isOurs)
    const kept = current.flatMap((entry) => {
      if (!isOurs(entry)) return [entry]
      const replacement = wanted.get(identify(entry))
      wanted.delete(identify(entry))
      recorded.add(identify(entry))
      return replacement === undefined ? [] : [replacement]
    })
    return [...kept, ...wanted.values()]
  }

  async function observe({ name, spec, record }: Item<EntriesSpec<Entry>>, context: Context): Promise<Observation> {
    const object = await read(name, context)
    if (!object) return spec ? postponed(`${list.kind.kind} ${name} does not exist`, 5 * SECOND) : ABSENT
    const ours = spec?.entries ?? []
    const matches = same(merged(object, spec, record, context), list.read(object))
    if (matches && !spec) return ABSENT
    // Until the write is confirmed, both the old and the new entries may be there, and both must be known as ours.
    const present = new Set(matches ? [] : list.read(object).map(identify))
    const entries = unique([...recordedEntries(record).filter((id) => present.has(id)), ...ours.map(identify)])
    return { ownership: 'ours', matches, outputs: { entries } }
  }

  async function apply(operation: Operation<EntriesSpec<Entry>>, context: Context): Promise<Outcome> {
    const spec = operation.action === 'delete' ? undefined : operation.spec
    const object = await read(operation.name, context)
    if (object) {
      const patch = list.write(merged(object, spec, operation.record, context), object)
      const metadata = { ...patch.metadata, resourceVersion: object.metadata.resourceVersion }
      await context.kube.patch(addressOf(list.kind, object), { ...patch, metadata }, list.subresource)
    }
    return spec ? { outputs: { entries: spec.entries.map(identify) } } : 'gone'
  }

  return {
    type: list.type,
    observe: (items, context) => eachAlone(items, (item) => observe(item, context), Infinity),
    apply: (operations, context) => eachAlone(operations, (operation) => apply(operation, context)),
  }
}
