import { apiVersionOf, type AccessRule, type ControllerModule, type Kind, type Rights } from '../contract/index.ts'
import { allow } from '../kube/access.ts'
import {
  CLUSTER_ROLE,
  CLUSTER_ROLE_BINDING,
  EVENT,
  LEASE,
  NAMESPACE,
  ROLE,
  ROLE_BINDING,
  SERVICE_ACCOUNT,
} from '../kube/kinds.ts'
import { groupBy, unique } from '../support/collections.ts'
import { canonical } from '../support/hash.ts'

/** The name of our ServiceAccount and roles, and of the group that a cloud identity is mapped to. */
export const ACCOUNT = 'gatehouse'

/** The engine pins the cluster's identity, looks for the controller being replaced, and sends Events. */
const ENGINE_RULES = [
  allow(['get'], NAMESPACE, { names: ['kube-system'] }),
  allow(['list'], LEASE),
  allow(['create'], EVENT),
]

const manifest = (kind: Kind, metadata: { name: string; namespace?: string }, fields = {}): object => ({
  apiVersion: apiVersionOf(kind),
  kind: kind.kind,
  metadata,
  ...fields,
})

/** One rule for each set of resources, so that the role is short enough to review. */
function merged(rules: AccessRule[]): AccessRule[] {
  const groups = groupBy(rules, (rule) => canonical({ ...rule, verbs: undefined }))
  return [...groups.values()].flatMap(([first, ...rest]) =>
    first ? [{ ...first, verbs: unique([first, ...rest].flatMap(({ verbs }) => verbs)) }] : [],
  )
}

/** The rights that the enabled controllers need, and with `optional` those that they can use: everywhere, and by namespace. */
export function rightsFor(
  modules: ControllerModule[],
  namespace: string,
  { optional = false } = {},
): { cluster: AccessRule[]; byNamespace: Map<string, AccessRule[]> } {
  const installations = modules
    .map((module) => module.installation(namespace))
    .flatMap((installation): Rights[] => [installation, ...((optional && installation.optional) || [])])
  const scoped = groupBy(
    installations.flatMap(({ namespaceRules = {} }) => Object.entries(namespaceRules)),
    ([name]) => name,
  )
  return {
    cluster: merged([...ENGINE_RULES, ...installations.flatMap(({ clusterRules }) => clusterRules)]),
    byNamespace: new Map([...scoped].map(([name, entries]) => [name, merged(entries.flatMap(([, rules]) => rules))])),
  }
}

/** What to apply to a cluster, in order. It holds no secret. */
export function installManifests(modules: ControllerModule[], namespace: string, users: string[] = []): object[] {
  const { cluster, byNamespace } = rightsFor(modules, namespace, { optional: true })
  const subjects = [
    { kind: SERVICE_ACCOUNT.kind, name: ACCOUNT, namespace },
    { kind: 'Group', name: ACCOUNT, apiGroup: ROLE.group },
    ...users.map((name) => ({ kind: 'User', name, apiGroup: ROLE.group })),
  ]
  const binding = (role: Kind) => ({ roleRef: { apiGroup: role.group, kind: role.kind, name: ACCOUNT }, subjects })
  const namespaces = unique([namespace, ...byNamespace.keys()]).filter((name) => !/^(default|kube-.*)$/.test(name))
  return [
    ...namespaces.map((name) => manifest(NAMESPACE, { name })),
    manifest(SERVICE_ACCOUNT, { name: ACCOUNT, namespace }),
    manifest(CLUSTER_ROLE, { name: ACCOUNT }, { rules: cluster }),
    manifest(CLUSTER_ROLE_BINDING, { name: ACCOUNT }, binding(CLUSTER_ROLE)),
    ...[...byNamespace].flatMap(([name, rules]) => [
      manifest(ROLE, { name: ACCOUNT, namespace: name }, { rules }),
      manifest(ROLE_BINDING, { name: ACCOUNT, namespace: name }, binding(ROLE)),
    ]),
    ...modules.flatMap((module) => module.installation(namespace).objects),
  ]
}
