import type { z } from 'zod'
import { digest, same } from '../../support/hash.ts'

/** What a field holds when the user has left it out: nothing, or the default of one of the operator's CRDs. */
const DEFAULTS: Record<string, unknown[]> = {
  description: [
    'Created by ngrok-operator',
    'Created by the ngrok-operator',
    'Created by kubernetes-ingress-controller',
  ],
  metadata: ['{"owned-by":"ngrok-operator"}', '{"owned-by":"kubernetes-ingress-controller"}'],
  resolves_to: [[]],
  bindings: [[]],
  pooling: [false],
}

export interface Explicit {
  /** The fields that the user has set to what would otherwise count as left out, such as an empty list. */
  explicit?: string[]
}

/** Hashes of the values that a spec has asked for, and that the resource has or is about to get. */
export type Asked = { asked?: string[] }

const isSet = (spec: Explicit, [field, value]: [string, unknown]): boolean =>
  field in DEFAULTS && (!!spec.explicit?.includes(field) || !DEFAULTS[field]?.some((blank) => same(blank, value)))

const hashOf = (entry: [string, unknown]): string => digest(entry, 10)

const listed = (hashes: string[]): string[] | undefined => (hashes.length > 0 ? hashes : undefined)

/** The hashes of the values that this spec sets, if it sets any. */
export const askedBy = (spec: object): string[] | undefined =>
  listed(
    Object.entries(spec)
      .filter((entry) => isSet(spec, entry))
      .map(hashOf),
  )

/**
 * Compares the optional fields of a resource with its spec, as `kubectl apply` would. A field is ours to change if the
 * spec sets it, or if it still holds a value that an earlier spec set. Any other is left alone.
 */
export function compare<Fields extends object>(
  live: Fields,
  spec: Fields & Explicit,
  earlier: string[] = [],
): Asked & { changes: Partial<Fields> } {
  const changes: Partial<Fields> = {}
  const asked = askedBy(spec) ?? []
  for (const field of Object.keys(live) as (keyof Fields & string)[]) {
    if (same(live[field], spec[field])) continue
    const present = hashOf([field, live[field]])
    if (earlier.includes(present)) asked.push(present)
    if (earlier.includes(present) || isSet(spec, [field, spec[field]])) changes[field] = spec[field]
  }
  return { changes, asked: listed(asked) }
}

/** The JSON in a text field, or `undefined` if it holds anything but what the schema describes. */
export function jsonIn<T>(text: string | undefined, schema: z.ZodType<T>): T | undefined {
  if (text === undefined) return undefined
  try {
    return schema.parse(JSON.parse(text))
  } catch {
    return undefined
  }
}
