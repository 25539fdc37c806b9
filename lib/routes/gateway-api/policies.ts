// Policy attachment: which policies of a kind apply to a target, and what their status says of one Gateway.
import { z } from 'zod'
import {
  placeOf,
  refTo,
  type Driver,
  type Kind,
  type KubeObject,
  type Problem,
  type Resource,
} from '../../contract/index.ts'
import {
  entriesDriver,
  entriesType,
  type EntriesOutputs,
  type EntriesSpec,
  type EntriesType,
} from '../../kube/entries-driver.ts'
import { groupBy, memoised } from '../../support/collections.ts'
import { oldestFirst, type Condition } from '../../support/conditions.ts'
import { corrected } from '../../support/fields.ts'
import { canonical, isPlainObject } from '../../support/hash.ts'
import { routeProblem, unsupportedFields } from '../problems.ts'
import { parentId } from './attachment.ts'
import { besideOthers, unhonoured, verdict } from './conditions.ts'
import { GATEWAY, GROUP } from './kinds.ts'
import { unknownFields } from './problems.ts'
import { parentRef, type ParentRef } from './route-schema.ts'
import { gatewayOfKey, type Reporting } from './route-status.ts'
import { objectsIn, readSpec, type Unread } from './spec.ts'

export const targetRef = z.object({ group: z.string().default(''), kind: z.string(), name: z.string() })
export const sectionRef = targetRef.extend({ sectionName: z.string().optional() })

const targets = z.object({ targetRef: sectionRef.optional(), targetRefs: z.array(sectionRef).optional() })

interface Ancestor {
  ancestorRef: ParentRef
  controllerName: string
  conditions?: Condition[]
}

export type PolicyObject = Unread<{ ancestors?: Ancestor[] }>

export interface PolicyType<Spec = unknown> {
  kind: Kind
  schema: z.ZodType<Spec>
  status: EntriesType
}

/** A policy as one Gateway sees it. Whoever applies it may find more that is wrong, and notes that here. */
export interface Policy<Spec = unknown> {
  object: PolicyObject
  /** Absent when it cannot be read. */
  spec?: Spec
  /** Why it is not accepted. */
  refusal?: Problem
  /** For a kind that refers to other objects: the first reference that is bad, or `null`. */
  unresolved?: Problem | null
  ignored: Problem[]
}

export const statusTypeOf = (kind: Kind): EntriesType =>
  entriesType(`${kind.kind.toLowerCase()}-status`, 'route', kind, `${kind.kind} status`)

export const policyType = <Spec>(kind: Kind, schema: z.ZodType<Spec>): PolicyType<Spec> => ({
  ...{ kind, schema },
  status: statusTypeOf(kind),
})

export function parsePolicy<Spec>(schema: z.ZodType<Spec>, object: Unread): Policy<Spec> {
  const reading = readSpec(schema, object)
  const refused = (refusal: Problem) => ({ object: object as PolicyObject, refusal, ignored: [] })
  if (reading.error !== undefined)
    return refused(routeProblem('InvalidPolicy', object, reading.error, { field: reading.field }))
  const misspelt = unknownFields(object, reading.unknown)
  if (misspelt) return refused({ ...misspelt, reason: 'Invalid' })
  return { object: object as PolicyObject, spec: reading.spec, ignored: unsupportedFields(object, reading.ignored) }
}

/** The single values that a spec sets. Lists add up, so they never conflict. */
function fieldsIn(value: unknown, path = 'spec'): string[] {
  if (Array.isArray(value) || value === undefined || path === 'spec.targetRef') return []
  return isPlainObject(value) ? Object.entries(value).flatMap(([name, it]) => fieldsIn(it, `${path}.${name}`)) : [path]
}

/** The policies of one kind. It remembers which were asked for, since only those concern the Gateway. */
export class Policies<Spec> {
  readonly #byTarget: Map<string, { policy: Policy<Spec>; sectionName?: string }[]>
  readonly #winners = new Map<string, Policy<Spec>[]>()
  readonly met = new Set<Policy<Spec>>()

  constructor(
    readonly type: PolicyType<Spec>,
    objects: PolicyObject[],
  ) {
    const aimed = objects.toSorted(oldestFirst).flatMap((object) => {
      const policy = parsePolicy(type.schema, object)
      // Even an invalid policy has to find its Gateway, to be told so.
      const { targetRef, targetRefs = [] } = targets.safeParse(corrected(targets, object.spec)).data ?? {}
      const refs = new Map([targetRef ?? [], targetRefs].flat().map((ref) => [canonical(ref), ref]))
      const { namespace } = object.metadata
      return [...refs.values()].map((ref) => ({ ...ref, policy, id: parentId({ ...ref, namespace }) }))
    })
    this.#byTarget = groupBy(aimed, ({ id }) => id)
  }

  /** All that name the object, oldest first. */
  naming({ apiVersion, kind, metadata }: KubeObject): { policy: Policy<Spec>; sectionName?: string }[] {
    if (this.#byTarget.size === 0) return []
    const group = apiVersion.includes('/') ? GROUP : ''
    const named = this.#byTarget.get(parentId({ ...metadata, group, kind })) ?? []
    for (const { policy } of named) this.met.add(policy)
    return named
  }

  /** Those that name the object or one section of it, oldest first, except any that sets a field which an older one sets. */
  on(target: KubeObject, sectionName?: string): Policy<Spec>[] {
    const named = this.naming(target).filter((it) => it.sectionName === sectionName)
    if (named.length === 0) return []
    return memoised(this.#winners, canonical([refTo(target), sectionName]), () => {
      const setBy = new Map<string, Policy<Spec>>()
      return named.flatMap(({ policy }) => {
        const fields = fieldsIn(policy.spec)
        const taken = fields.find((field) => setBy.has(field))
        if (!taken) for (const field of fields) setBy.set(field, policy)
        if (!taken) return policy
        const older = setBy.get(taken)?.object.metadata.name ?? ''
        const message = `It has no effect on the ${target.kind} ${target.metadata.name}, for which the older policy ${older} sets ${taken}`
        policy.refusal ??= routeProblem('PolicyConflict', policy.object, message, { field: taken })
        return []
      })
    })
  }

  statuses({ gateway, controllerName, now }: Reporting): Resource[] {
    const { namespace, name } = gateway.metadata
    const entry = { ancestorRef: { group: GROUP, kind: GATEWAY.kind, namespace, name }, controllerName }
    return [...this.met].map(({ object, refusal, unresolved, ignored }) => {
      const verdicts = [
        verdict('Accepted', 'The policy is accepted', refusal),
        ...(unresolved === undefined
          ? []
          : [verdict('ResolvedRefs', 'Every reference is resolved', unresolved ?? undefined)]),
        ...unhonoured(ignored),
      ]
      const previous = objectsIn(object.status?.ancestors).find((it) => identify(it) === identify(entry))?.conditions
      const entries = [{ ...entry, conditions: besideOthers(verdicts, previous, object, now) }]
      return {
        type: this.type.status.type,
        name: placeOf(object.metadata),
        owner: refTo(gateway),
        spec: { entries },
        removal: 'delete',
      }
    })
  }
}

function ancestorOf({ ancestorRef }: Ancestor): string {
  const ref = parentRef.safeParse(ancestorRef).data
  return ref ? parentId(ref) : ''
}

const identify = (entry: Ancestor): string => `${entry.controllerName} ${ancestorOf(entry)}`

export const policyStatusDriver = (
  { status }: PolicyType,
  controllerName: string,
): Driver<EntriesSpec<Ancestor>, EntriesOutputs> =>
  entriesDriver<Ancestor, PolicyObject>({
    of: status,
    subresource: 'status',
    read: (policy) => objectsIn(policy.status?.ancestors),
    write: (ancestors) => ({ status: { ancestors } }),
    identify,
    // The legacy controller named routes as ancestors too, and nobody would bring those entries up to date.
    owns: (entry, { key }) =>
      entry.controllerName === controllerName &&
      (ancestorOf(entry) === gatewayOfKey(key) || !ancestorOf(entry).startsWith(`${GROUP}/${GATEWAY.kind}/`)),
  })
