import { NGINX_INGRESS_CONTROLLER } from '../../lib/controllers/nginx-ingress/kinds.ts'
import {
  CLUSTER_ROLE_BINDING,
  CONFIG_MAP,
  DAEMON_SET,
  DEPLOYMENT,
  SECRET,
  SERVICE,
  SERVICE_ACCOUNT,
} from '../../lib/kube/kinds.ts'
import { metadata } from '../support/manifests.js'
import { startWorld } from '../support/world.js'

export const NIC = NGINX_INGRESS_CONTROLLER
export const ROLE = 'nginx-ingress-role'
export const FINALIZER = 'nginxingresscontroller.k8s.nginx.org/finalizer'
export const FIRST_FINALIZER = 'finalizer.nginxingresscontroller.k8s.nginx.org'
export const MAIN = 'edge/main'
export const ALL_CHILDREN = ['ServiceAccount', 'ConfigMap', 'Secret', 'Service', 'Deployment']

export const image = (tag, repository = 'nginx/nginx-ingress') => ({ repository, tag, pullPolicy: 'IfNotPresent' })

export const controller = (where = MAIN, spec = {}, more = {}) => ({
  apiVersion: 'k8s.nginx.org/v1alpha1',
  kind: 'NginxIngressController',
  metadata: metadata(where, more),
  spec: { type: 'deployment', serviceType: 'NodePort', image: image('5.5.4'), ...spec },
})

export const rbac = (kind, fields, more) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind,
  metadata: { name: ROLE, ...more },
  ...fields,
})

export const account = (where) => ({ kind: 'ServiceAccount', ...metadata(where) })

export const binding = (subjects, role = ROLE) =>
  rbac('ClusterRoleBinding', {
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: role },
    subjects,
  })

/** A CRD that keeps whatever it is given. */
export const anyCrd = (group, kind, plural, version, scope = 'Namespaced') => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${plural}.${group}` },
  spec: {
    group,
    scope,
    names: { kind, plural },
    versions: [
      {
        name: version,
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
})

export const sections = (settings) => ({ nginxIngress: { namespaces: ['edge', 'inner'], ...settings } })

export async function ingressWorld(t, { settings, ...options } = {}) {
  const world = await startWorld(t, { sections: sections(settings), ...options })
  return {
    world,
    subjects: async () =>
      ((await world.get(CLUSTER_ROLE_BINDING, ROLE))?.subjects ?? [])
        .map(({ namespace, name }) => (namespace ? `${namespace}/${name}` : name))
        .sort(),
    /** The kinds of which an object has this name. */
    async children(where = MAIN) {
      const kinds = [SERVICE_ACCOUNT, CONFIG_MAP, SECRET, SERVICE, DEPLOYMENT, DAEMON_SET]
      const found = await Promise.all(kinds.map((kind) => world.get(kind, where)))
      return found.flatMap((object) => object?.kind ?? [])
    },
    container: async (where = MAIN, kind = DEPLOYMENT) =>
      (await world.get(kind, where)).spec.template.spec.containers[0],
    deployed: async (where = MAIN) => (await world.get(NIC, where)).status?.deployed,
    said: async (reason, name = 'main') => (await world.events(name, reason)).map(({ message }) => message),
    /** What a resync and a pass write when nothing has changed. */
    async idleWrites() {
      const { writes } = await world.counting(async () => {
        await world.resync()
        await world.patch(NIC, MAIN, { metadata: { labels: { touched: String(world.clock.now()) } } })
      })
      return writes
    },
  }
}

/** `what` is `verb resource[.group][/subresource]`. */
export async function may({ kubectl }, where, what, { namespace, name } = {}) {
  const [, verb, resource, group = '', subresource] = /^(\w+) (\w+)(?:\.([^/]+))?(?:\/(\w+))?$/.exec(what)
  const spec = {
    user: `system:serviceaccount:${where.replace('/', ':')}`,
    resourceAttributes: { verb, resource, group, subresource, namespace, name },
  }
  const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews'
  return (await kubectl.api.request({ method: 'POST', path, body: { spec } })).status.allowed
}
