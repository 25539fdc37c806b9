import type { AccessRule, ControllerDefinition, Installation } from '../../contract/index.ts'
import { allow, READ, WRITE } from '../../kube/access.ts'
import { CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CRD, INGRESS_CLASS, NAMESPACE, SECRET } from '../../kube/kinds.ts'
import { objectType } from '../../kube/object-driver.ts'
import { permitType } from '../../kube/permits.ts'
import { validate } from './admit.ts'
import { defaultCertificateType } from './certificate.ts'
import { CHILD_KINDS, configKeysType } from './children.ts'
import { definition, FINALIZERS } from './crd.ts'
import { desiredState } from './desired-state.ts'
import { driversFor } from './drivers.ts'
import { crdName, DEFINITIONS } from './image-crds.ts'
import { ingressClassType } from './ingress-class.ts'
import { NGINX_INGRESS_CONTROLLER, SCC } from './kinds.ts'
import { migration } from './migration.ts'
import { SHARED_SCC } from './openshift.ts'
import { NGINX_INGRESS_PROBLEMS } from './problems.ts'
import { SHARED_ROLE } from './role.ts'
import { KEY, routing } from './routing.ts'
import { settingsSchema, type Settings } from './settings.ts'
import { subjectsType, usersType } from './subjects.ts'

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
export const nginxIngress: ControllerDefinition<typeof routing.name, Settings> = {
  name: routing.name,
  settings: settingsSchema,
  problems: [NGINX_INGRESS_PROBLEMS],
  resourceTypes: [
    objectType,
    defaultCertificateType,
    configKeysType,
    ingressClassType,
    subjectsType,
    usersType,
    permitType,
  ],
  configure: (settings) => ({
    routing,
    installation: () => installation(settings),
    validate: (object) => validate(object, settings),
    create: () => ({
      drivers: driversFor(settings),
      finalizers: FINALIZERS,
      legacyLeases: settings.legacyLeases,
      selectedBy: [settings.namespaces, settings.imageRepositories],
      keys: () => Promise.resolve([KEY]),
      desiredState: (_key, view) => desiredState(view, settings),
      migration: (_records, context) => migration(context, settings),
    }),
  }),
}
