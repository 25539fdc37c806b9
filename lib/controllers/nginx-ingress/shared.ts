import { idOf, type Resource, type View } from '../../contract/index.ts'
import { CLUSTER_ROLE, CLUSTER_ROLE_BINDING } from '../../kube/kinds.ts'
import { all } from '../../support/batches.ts'
import { classOf, type Spec } from './crd.ts'
import { definitionResource, definitionsFor } from './image-crds.ts'
import { ingressClassResource } from './ingress-class.ts'
import { SCC } from './kinds.ts'
import { isOperatorsScc, sccResource, SHARED_SCC, type Constraints } from './openshift.ts'
import { isManagedElsewhere, mayWrite } from './ownership.ts'
import { isOperatorsRole, roleResource, SHARED_ROLE } from './role.ts'
import type { Settings } from './settings.ts'
import {
  bindingResource,
  GRANT_IDS,
  isBound,
  subjectFor,
  subjectsResource,
  userName,
  usersResource,
  type Binding,
  type Grantee,
} from './subjects.ts'

/** The objects that all resources use, as they are now. */
export interface Shared {
  openShift: boolean
  /** Absent too when it grants another role. */
  binding?: Binding
  /** The binding, or the role that it grants, is someone else's. */
  foreignBinding: boolean
  scc?: Constraints
  foreignScc: boolean
  /** While there are any, nobody new is granted anything. */
  conflicts: string[]
}

export async function readShared(view: View): Promise<Shared> {
  const { kube } = view
  const [role, binding, openShift] = await all([
    kube.get(CLUSTER_ROLE, undefined, SHARED_ROLE),
    kube.get<Binding>(CLUSTER_ROLE_BINDING, undefined, SHARED_ROLE),
    kube.serves(SCC),
  ])
  const scc = openShift ? await kube.get<Constraints>(SCC, undefined, SHARED_SCC) : undefined
  const foreignRole = role && !mayWrite(view, CLUSTER_ROLE, role, isOperatorsRole)
  const otherRole = binding && binding.roleRef.name !== SHARED_ROLE
  const managedBinding = binding && !mayWrite(view, CLUSTER_ROLE_BINDING, binding, (live) => !isManagedElsewhere(live))
  const foreignScc = scc && !mayWrite(view, SCC, scc, isOperatorsScc)
  const conflicts = [
    foreignRole && `ClusterRole ${SHARED_ROLE} exists and is not ours`,
    managedBinding && !otherRole && `ClusterRoleBinding ${SHARED_ROLE} exists and is not ours`,
    otherRole && `ClusterRoleBinding ${SHARED_ROLE} exists and grants another role, ${binding.roleRef.name}`,
    foreignScc && `${SCC.kind} ${SHARED_SCC} exists and is not ours`,
  ]
  return {
    openShift,
    binding: otherRole ? undefined : binding,
    foreignBinding: !!foreignRole || !!managedBinding,
    scc,
    foreignScc: !!foreignScc,
    conflicts: conflicts.filter((message) => typeof message === 'string'),
  }
}

/** The role, its binding and the SCC. They are made for the first resource, and stay after the last. */
export function accessResources({ openShift }: Shared, settings: Settings): Resource[] {
  return [roleResource(settings), bindingResource(), ...(openShift ? [sccResource()] : [])]
}

/** The whole of both lists is worked out on every pass, so no order of creations and deletions leaves an entry over. */
export function grantResources(shared: Shared, entitled: Grantee[], inUse: boolean): Resource[] {
  const { binding, foreignBinding, scc, foreignScc, openShift, conflicts } = shared
  const granted = conflicts.length > 0 ? entitled.filter((object) => isBound(binding, object)) : entitled
  const users = foreignScc ? granted.filter((object) => scc?.users?.includes(userName(subjectFor(object)))) : granted
  return [
    ...(inUse || binding ? [subjectsResource(granted, foreignBinding)] : []),
    ...((inUse && openShift) || scc ? [usersResource(users, foreignScc)] : []),
  ]
}

/** The IngressClass and the CRDs that an image waits for or exits without. */
export const prerequisitesOf = async (view: View, spec: Spec): Promise<Resource[]> => [
  ingressClassResource(classOf(spec)),
  ...(await all(definitionsFor(spec).map((definition) => definitionResource(view, definition)))),
]

/** Ids of everything shared that must be in place before a pod starts. */
export const sharedNeeds = (resources: Resource[]): string[] => [...resources.map(idOf), ...GRANT_IDS]
