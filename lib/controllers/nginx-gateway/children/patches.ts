import jsonPatch, { type Operation } from 'fast-json-patch'
import { messageOf } from '../../../contract/index.ts'
import { MERGE_KEYS } from '../../../kube/lists.ts'
import type { Manifest } from '../../../kube/object-driver.ts'
import { isPlainObject } from '../../../support/hash.ts'
import type { Patch } from '../proxy-schema.ts'

/** A NginxProxy asks for something that cannot be made. */
export class InvalidParameters extends Error {}

const directiveOf = (value: unknown): unknown => (isPlainObject(value) ? value.$patch : undefined)

function mergeList(list: unknown[], patch: unknown[], keys: string[]): unknown[] {
  const identity = (element: unknown) =>
    isPlainObject(element) ? keys.map((key) => element[key]).find(Boolean) : undefined
  const isMarker = (element: unknown) => directiveOf(element) === 'replace' && !identity(element)
  const elements = new Map((patch.some(isMarker) ? [] : list).map((element) => [identity(element), element]))
  for (const element of patch.filter((candidate) => !isMarker(candidate))) {
    const id = identity(element)
    if (!id) throw new Error(`an element of a merged list lacks ${keys.join(' or ')}`)
    if (directiveOf(element) === 'delete') elements.delete(id)
    else elements.set(id, merge(elements.get(id), element, true))
  }
  return [...elements.values()]
}

function merge(value: unknown, patch: unknown, strategic: boolean, field = ''): unknown {
  const keys = strategic && MERGE_KEYS.get(field)
  if (keys && Array.isArray(patch)) return mergeList(Array.isArray(value) ? value : [], patch, keys)
  if (!isPlainObject(patch)) return patch
  const fields = new Map(isPlainObject(value) && directiveOf(patch) !== 'replace' ? Object.entries(value) : [])
  for (const [name, change] of Object.entries(patch)) {
    if (strategic && name === '$patch') continue
    if (strategic && name.startsWith('$')) throw new Error(`the directive ${name} is not supported`)
    if (change === null || directiveOf(change) === 'delete') fields.delete(name)
    else fields.set(name, merge(fields.get(name), change, strategic, name))
  }
  return Object.fromEntries(fields)
}

function applyOne(document: unknown, { type = 'StrategicMerge', value }: Patch): unknown {
  if (value === undefined) return document
  if (type === 'JSONPatch') return jsonPatch.applyPatch(document, value as Operation[], true).newDocument
  if (!isPlainObject(value)) throw new Error('its value is not an object')
  return merge(document, value, type === 'StrategicMerge')
}

/** Applies the patches in order, and then `fixed`. No patch changes which object this is. */
export function patched(manifest: Manifest, patches: Patch[] | undefined, fixed: object): Manifest {
  let document: unknown = JSON.parse(JSON.stringify(manifest))
  for (const [i, patch] of (patches ?? []).entries()) {
    try {
      // Parts of a patch end up in the document, where a later patch may change them.
      document = applyOne(document, structuredClone(patch))
    } catch (error) {
      throw new InvalidParameters(`patches[${i}] cannot be applied: ${messageOf(error).split('\n')[0] ?? ''}`)
    }
  }
  const { name, namespace } = manifest.metadata
  const identity = { apiVersion: null, kind: null, metadata: { name, namespace } }
  return merge(merge(document, fixed, false), identity, false) as Manifest
}
