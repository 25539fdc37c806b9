import { GatewayRunner } from '../../infra/sandbox/gateway/runner.ts'
import { GATEWAY, HTTP_ROUTE } from '../../lib/controllers/nginx-gateway/kinds.ts'
import { DAY } from '../../lib/support/time.ts'
import { selfSigned } from '../../lib/support/x509.ts'
import { sharedCluster } from '../support/cluster.js'
import { metadata, secret, service } from '../support/manifests.js'
import { startWorld } from '../support/world.js'
import { send } from './client.js'

export const CONTROLLER = 'gateway.nginx.org/nginx-gateway-controller'
export const API = 'gateway.networking.k8s.io/v1'
export const HTTP = { name: 'http', port: 80, protocol: 'HTTP' }

export const https = (name, secretName, more) => ({
  ...{ name, port: 443, protocol: 'HTTPS', tls: { certificateRefs: [{ name: secretName }] } },
  ...more,
})

export const gateway = (where = 'edge', spec = {}) => ({
  apiVersion: API,
  kind: 'Gateway',
  metadata: metadata(where),
  spec: { gatewayClassName: 'nginx', listeners: [HTTP], ...spec },
})

export const httpRoute = (where, rules, spec = {}) => ({
  apiVersion: API,
  kind: 'HTTPRoute',
  metadata: metadata(where),
  spec: { parentRefs: [{ name: 'edge' }], rules, ...spec },
})

/** A rule that sends a path prefix, or one match, to a Service. */
export const to = (name, match = '/', filters) => ({
  matches: [typeof match === 'string' ? { path: { value: match } } : match],
  filters,
  backendRefs: name ? [{ name, port: 80 }] : undefined,
})

/** `filter('URLRewrite', {...})`, with the field that goes with the type. */
export const filter = (type, value) => ({ type, [type.replace(/^URL|^./, (start) => start.toLowerCase())]: value })

export const nginxProxy = (where, spec) => ({
  apiVersion: 'gateway.nginx.org/v1alpha2',
  kind: 'NginxProxy',
  metadata: metadata(where),
  spec,
})

export const proxyRef = (name, namespace) => ({
  parametersRef: { group: 'gateway.nginx.org', kind: 'NginxProxy', name, namespace },
})

export const gatewayClass = (spec, name = 'nginx') => ({
  apiVersion: API,
  kind: 'GatewayClass',
  metadata: { name },
  spec: { controllerName: CONTROLLER, ...spec },
})

export const keyPair = (name) =>
  selfSigned({ subject: `CN=${name}`, names: [name], notBefore: Date.now() - DAY, notAfter: Date.now() + DAY })

export const tlsSecret = (where, { cert, key }) =>
  secret(where, { 'tls.crt': cert, 'tls.key': key }, 'kubernetes.io/tls')

/** Conditions as `{Accepted: 'True/Accepted'}`. */
export const summary = ({ conditions }) =>
  Object.fromEntries(conditions.map(({ type, status, reason }) => [type, `${status}/${reason}`]))

export const messageOf = ({ conditions }, type) => conditions.find((condition) => condition.type === type)?.message

/** A world with the Services `web` and `api`. Without `nginx`, pods are only marked available. */
export async function gatewayWorld(t, { settings = {}, nginx = true, services = ['web', 'api'], ...options } = {}) {
  const runner = new GatewayRunner((await sharedCluster()).kubectl)
  t.teardown(() => runner.close())
  const world = await startWorld(t, {
    sections: { nginxGateway: settings },
    runners: nginx ? [runner] : [],
    ...options,
  })
  await world.kubectl.apply(...services.map((name) => service(name)))
  await world.resync()

  const door = (where, port) => {
    const found = runner.door(where.includes('/') ? where : `default/${where}`, port)
    if (!found) throw new Error(`${where} does not serve port ${port}: ${[...world.kubelet.crashes.values()].join()}`)
    return found
  }
  return {
    ...{ world, runner, door },
    ask: async (path, { through = 'edge', port, ...more } = {}) =>
      send(door(through, port ?? (more.sni === undefined ? 80 : 443)), path, more),
    status: async (where = 'edge') => (await world.get(GATEWAY, where)).status,
    parents: async (where) => (await world.get(HTTP_ROUTE, where)).status?.parents ?? [],
    names: async (kind, namespace = 'default') =>
      (await world.kubectl.list(kind, namespace)).map(({ metadata }) => metadata.name),
    async isSilent(t) {
      t.strictSame((await world.counting(() => world.resync())).writes, [], 'a resync writes nothing')
    },
  }
}
