import type { AccessRule, ControllerModule, Installation } from '../../contract/index.ts'
import { allow, READ, WRITE } from '../../kube/access.ts'
import { CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CRD, INGRESS_CLASS, NAMESPACE, SECRET } from '../../kube/kinds.ts'
import { CHILD_KINDS } from './children.ts'
import { definition, FINALIZERS } from './crd.ts'
import { desire } from './desire.ts'
import { driversFor } from './drivers.ts'
import { crdName, DEFINITIONS } from './image-crds.ts'
import { NGINX_INGRESS_CONTROLLER, SCC } from './kinds.ts'
import { migration } from './migration.ts'
import { SHARED_SCC } from './openshift.ts'
import { SHARED_ROLE } from './role.ts'
import { KEY, routing } from './routing.ts'
import type { Settings } from './settings.ts'

/** An object that is made by an apply has its name in the request, so even `create` can be held to names. */
const KEEP_UP = ['get', 'create', 'patch']

function sharedRules(namespaces: string[]): AccessRule[] {
  return [
    allow(['get'], NAMESPACE, { names: namespaces }),
    // `escalate` and `bind` spare us from holding the image's rights ourselves.
    allow([...KEEP_UP, 'escalate', 'bind'], CLUSTER_ROLE, { names: [SHARED_ROLE] }),
    allow(KEEP_UP, CLUSTER_ROLE_BINDING, { names: [SHARED_ROLE] }),
    allow(KEEP_UP, SCC, { names: [SHARED_SCC] }),
    allow(KEEP_UP, CRD, { names: DEFINITIONS.map(crdName) }),
    allow(['get', 'create'], INGRESS_CLASS),
  ]
}

function installation({ namespaces }: Settings): Installation {
  const namespaced = [
    allow(['patch'], NGINX_INGRESS_CONTROLLER, { subresource: 'status' }),
    ...CHILD_KINDS.map((kind) => allow([...READ, ...WRITE], kind)),
    allow(['get', ...WRITE], SECRET),
  ]
  return {
    objects: [definition()],
    clusterRules: [
      // Everywhere, to refuse a resource in words and to take a finalizer off it.
      allow([...READ, 'patch'], NGINX_INGRESS_CONTROLLER),
      // A rule with an empty list of names would cover every name.
      ...sharedRules(namespaces).filter(({ resourceNames }) => resourceNames?.length !== 0),
    ],
    namespaceRules: Object.fromEntries(namespaces.map((namespace) => [namespace, namespaced])),
  }
}

/** Runs the NGINX Ingress Controller for each NginxIngressController, in place of nginx-ingress-operator. */
export function nginxIngress(settings: Settings): ControllerModule {
  return {
    routing,
    installation: () => installation(settings),
    create: () => ({
      drivers: driversFor(settings),
      finalizers: FINALIZERS,
      twinLeases: settings.twinLeases,
      keys: () => Promise.resolve([KEY]),
      desire: (_key, view) => desire(view, settings),
      migration: (_records, context) => migration(context, settings),
    }),
  }
}
