import type { RbacV1Subject, V1ClusterRoleBinding } from '@kubernetes/client-node'
import { idOf, type Driver, type Resource } from '../../contract/index.ts'
import { entriesDriver, entriesType, type EntriesOutputs, type EntriesSpec } from '../../kube/entries-driver.ts'
import { CLUSTER_ROLE, CLUSTER_ROLE_BINDING, SERVICE_ACCOUNT } from '../../kube/kinds.ts'
import { objectId, objectResource } from '../../kube/object-driver.ts'
import type { Stored } from '../../kube/objects.ts'
import { SCC } from './kinds.ts'
import { SHARED_SCC, type Constraints } from './openshift.ts'
import { SHARED_ROLE } from './role.ts'
import type { Settings } from './settings.ts'

export type Binding = Stored<V1ClusterRoleBinding>

/** A resource, or just its place. */
export interface Grantee {
  metadata: { namespace?: string; name: string }
}

export const subjectsType = entriesType('binding-subjects', 'workload', CLUSTER_ROLE_BINDING)
export const usersType = entriesType('scc-users', 'workload', SCC)

const SUBJECTS = { type: subjectsType.type, name: SHARED_ROLE }
const USERS = { type: usersType.type, name: SHARED_SCC }

/** The lists that say who has the image's rights. */
export const GRANT_IDS = [idOf(SUBJECTS), idOf(USERS)]

/** Stands in the list of users for `groups` and `priority`, with which an SCC captures unrelated pods. */
const OVERREACH = 'groups and priority'

export const subjectFor = ({ metadata: { namespace, name } }: Grantee): RbacV1Subject => ({
  kind: SERVICE_ACCOUNT.kind,
  name,
  namespace,
})

export const userName = ({ kind, namespace = '', name }: RbacV1Subject): string =>
  kind === SERVICE_ACCOUNT.kind ? `system:serviceaccount:${namespace}:${name}` : `${kind} ${name}`

export const isBound = (binding: Binding | undefined, object: Grantee): boolean =>
  binding?.subjects?.some((subject) => userName(subject) === userName(subjectFor(object))) ?? false

/** Every account of the honoured namespaces is ours to remove, even one that an earlier operator left behind. */
export const isInReach = (user: string, { namespaces }: Settings): boolean =>
  namespaces.some((namespace) => user.startsWith(`system:serviceaccount:${namespace}:`))

export const overreaches = ({ groups, priority }: Constraints): boolean => !!groups?.length || !!priority

/** Only a list that we keep is swept. From any other, just the recorded entries are taken. */
const isSwept = (spec: EntriesSpec<unknown> | undefined): boolean => !!spec && !spec.foreign

export const subjectsDriver = (settings: Settings): Driver<EntriesSpec<RbacV1Subject>, EntriesOutputs> =>
  entriesDriver<RbacV1Subject, Binding>({
    of: subjectsType,
    // A binding of this name to another role is someone else's.
    read: ({ roleRef, subjects }) => (roleRef.name === SHARED_ROLE ? (subjects ?? []) : []),
    write: (subjects) => ({ subjects }),
    identify: userName,
    owns: (subject, _context, spec) => isSwept(spec) && isInReach(userName(subject), settings),
  })

export const usersDriver = (settings: Settings): Driver<EntriesSpec<string>, EntriesOutputs> =>
  entriesDriver<string, Constraints>({
    of: usersType,
    read: (scc) => [...(scc.users ?? []), ...(overreaches(scc) ? [OVERREACH] : [])],
    write: (users, scc) =>
      users.includes(OVERREACH) || !overreaches(scc)
        ? { users: users.filter((user) => user !== OVERREACH) }
        : { users, groups: null, priority: null },
    identify: (user) => user,
    owns: (user, _context, spec) => isSwept(spec) && (user === OVERREACH || isInReach(user, settings)),
  })

export function bindingResource(): Resource {
  const roleRef = { apiGroup: CLUSTER_ROLE.group, kind: CLUSTER_ROLE.kind, name: SHARED_ROLE }
  const manifest = { metadata: { name: SHARED_ROLE }, roleRef }
  return objectResource(CLUSTER_ROLE_BINDING, manifest, { createOnly: true, removal: 'retain' })
}

export const subjectsResource = (granted: Grantee[], foreign: boolean): Resource => ({
  ...SUBJECTS,
  spec: { entries: granted.map(subjectFor), ...(foreign && { foreign }) },
  needs: [objectId(CLUSTER_ROLE_BINDING, undefined, SHARED_ROLE)],
  removal: 'delete',
})

export const usersResource = (granted: Grantee[], foreign: boolean): Resource => ({
  ...USERS,
  spec: { entries: granted.map(subjectFor).map(userName), ...(foreign && { foreign }) },
  needs: [objectId(SCC, undefined, SHARED_SCC)],
  removal: 'delete',
})
