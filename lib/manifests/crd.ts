import { z } from 'zod'
import { apiVersionOf, type Kind } from '../contract/index.ts'
import { CRD } from '../kube/kinds.ts'
import { isPlainObject, same } from '../support/hash.ts'

export interface CrdOptions {
  /** The object's fields besides `apiVersion`, `kind` and `metadata`. */
  fields: z.ZodRawShape
  shortNames?: string[]
  columns?: { name: string; type: string; jsonPath: string; priority?: number }[]
  statusSubresource?: boolean
  /** Further versions that are served with the same schema. */
  alsoServes?: string[]
  annotations?: Record<string, string>
  /** Likely misspellings, by the field that they stand for, where ignoring one would expose more than was written. */
  slips?: Slips
}

type Slips = Record<string, string[]>

const PRESERVE = 'x-kubernetes-preserve-unknown-fields'

/**
 * The API server refuses an unknown field only if the client asks it to. For others, such as Helm, it drops the field
 * with a warning. A slip is therefore declared, with no value that anyone would give it.
 */
function declareSlips(properties: Record<string, unknown>, slips: Slips): void {
  for (const [meant, names] of Object.entries(slips).filter(([field]) => field in properties)) {
    for (const name of names) {
      const description = `Not a field. Write ${meant} instead.`
      properties[name] ??= { description, enum: [`none, as this is an unknown field: did you mean ${meant}?`] }
    }
  }
}

/** Kubernetes takes a subset of JSON Schema. A loose object or `z.unknown()` keeps whatever it is given. */
function structural(node: Record<string, unknown>, slips: Slips): void {
  if (isPlainObject(node.properties)) declareSlips(node.properties, slips)
  delete node.propertyNames
  // The API server drops it, and a schema is to read back as it was written.
  if (same(node.properties, {})) delete node.properties
  if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum
  if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum
  const extra = node.additionalProperties
  const open = isPlainObject(extra) && extra.type === undefined
  if (open || extra === false) delete node.additionalProperties
  if (node.anyOf) delete node.anyOf
  if (open || (node.type === undefined && !node['x-kubernetes-int-or-string'])) node[PRESERVE] = true
  for (const child of [
    ...Object.values(isPlainObject(node.properties) ? node.properties : {}),
    node.items,
    node.additionalProperties,
  ]) {
    if (isPlainObject(child)) structural(child, slips)
  }
}

/** A CustomResourceDefinition from a zod schema, which then also types the object. `.meta()` adds `x-kubernetes-` fields. */
export function crdFor(
  kind: Kind,
  { fields, shortNames, columns, statusSubresource = true, alsoServes = [], annotations, slips = {} }: CrdOptions,
): object {
  const generated = z.toJSONSchema(z.object(fields), { target: 'openapi-3.0', io: 'input' })
  const openAPIV3Schema = JSON.parse(JSON.stringify(generated)) as Record<string, unknown>
  structural(openAPIV3Schema, slips)
  return {
    apiVersion: apiVersionOf(CRD),
    kind: CRD.kind,
    metadata: { name: `${kind.resource}.${kind.group}`, annotations },
    spec: {
      group: kind.group,
      scope: kind.namespaced ? 'Namespaced' : 'Cluster',
      names: { kind: kind.kind, plural: kind.resource, singular: kind.kind.toLowerCase(), shortNames },
      versions: [kind.version, ...alsoServes].map((name) => ({
        name,
        served: true,
        storage: name === kind.version,
        schema: { openAPIV3Schema },
        subresources: statusSubresource ? { status: {} } : undefined,
        additionalPrinterColumns: columns,
      })),
    },
  }
}
