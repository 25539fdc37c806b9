import {
  ABSENT,
  addressOf,
  clusterType,
  requeueAfter,
  type Context,
  type Driver,
  type Item,
  type Kind,
  type KubeObject,
  type Observation,
  type Operation,
  type Outcome,
  type ResourceRecord,
  type ResourceType,
  type Role,
  type Typed,
} from '../contract/index.ts'
import { eachAlone } from '../support/batches.ts'
import { unique } from '../support/collections.ts'
import { same } from '../support/hash.ts'
import { SECOND } from '../support/time.ts'

/** The identities of the entries that are, or may be, ours. */
export type EntriesOutputs = { entries: string[] }

export type EntriesType = ResourceType<EntriesOutputs> & { scope: 'cluster'; kind: Kind }

function objectAt(resourceName: string): { namespace?: string; name: string } {
  const [name = '', namespace] = resourceName.replace(/#.*/, '').split('/').reverse()
  return { namespace, name }
}

/** The type of our entries in a list that objects of this kind have. */
export function entriesType(type: Typed<EntriesOutputs>, role: Role, kind: Kind, label: string = type): EntriesType {
  const describe = (name: string) => ({ label, object: { kind: kind.kind, ...objectAt(name) } })
  return { ...clusterType(type, role, describe), kind }
}

/** A list in someone else's object that we and others both write. */
export interface SharedList<Entry, T extends KubeObject> {
  of: EntriesType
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

/** Merges our entries into a shared list, and takes out only what we put in. Writes are guarded by `resourceVersion`. */
export function entriesDriver<Entry, T extends KubeObject>(
  list: SharedList<Entry, T>,
): Driver<EntriesSpec<Entry>, EntriesOutputs> {
  const { kind, ...resourceType } = list.of
  const identify = (entry: Entry) => list.identify(entry)

  function read(resourceName: string, { kube }: Context): Promise<T | undefined> {
    const { namespace, name } = objectAt(resourceName)
    return kube.get<T>(kind, namespace, name)
  }

  function merged(
    object: T,
    spec: EntriesSpec<Entry> | undefined,
    record: ResourceRecord<EntriesOutputs> | undefined,
    context: Context,
  ): Entry[] {
    const ours = spec?.entries ?? []
    const wanted = new Map(ours.map((entry) => [identify(entry), entry]))
    const recorded = new Set(record?.outputs.entries)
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

  async function observe(
    { name, spec, record }: Item<EntriesSpec<Entry>, EntriesOutputs>,
    context: Context,
  ): Promise<Observation<EntriesOutputs>> {
    const object = await read(name, context)
    if (!object) return spec ? requeueAfter(5 * SECOND, `${kind.kind} ${name} does not exist`) : ABSENT
    const ours = spec?.entries ?? []
    const matches = same(merged(object, spec, record, context), list.read(object))
    if (matches && !spec) return ABSENT
    // Until the write is confirmed, both the old and the new entries may be there, and both must be known as ours.
    const present = new Set(matches ? [] : list.read(object).map(identify))
    const entries = unique([...(record?.outputs.entries ?? []).filter((id) => present.has(id)), ...ours.map(identify)])
    return { ownership: 'ours', matches, outputs: { entries } }
  }

  async function apply(
    operation: Operation<EntriesSpec<Entry>, EntriesOutputs>,
    context: Context,
  ): Promise<Outcome<EntriesOutputs>> {
    const spec = operation.action === 'delete' ? undefined : operation.spec
    const object = await read(operation.name, context)
    if (object) {
      const patch = list.write(merged(object, spec, operation.record, context), object)
      const metadata = { ...patch.metadata, resourceVersion: object.metadata.resourceVersion }
      await context.kube.patch(addressOf(kind, object), { ...patch, metadata }, list.subresource)
    }
    return spec ? { outputs: { entries: spec.entries.map(identify) } } : 'gone'
  }

  return {
    ...resourceType,
    observe: (items, context) => eachAlone(items, (item) => observe(item, context), Infinity),
    apply: (operations, context) => eachAlone(operations, (operation) => apply(operation, context)),
  }
}
