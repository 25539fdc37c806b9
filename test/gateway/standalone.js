import { closeServer, startEcho } from '../../infra/sandbox/gateway/echo.ts'
import { startNginx } from '../../infra/sandbox/nginx.ts'
import { NO_RECORDS } from '../../lib/contract/index.ts'
import { settingsFrom, settingsSchema } from '../../lib/controllers/nginx-gateway/settings.ts'
import { siteFor } from '../../lib/controllers/nginx-gateway/site.ts'
import { readTraffic } from '../../lib/controllers/nginx-gateway/traffic.ts'
import { secretData } from '../../lib/kube/objects.ts'
import { gatewaySpec } from '../../lib/routes/gateway-api/gateway-schema.ts'
import { service } from '../support/manifests.js'
import { send } from './client.js'
import { gateway, HTTP } from './manifests.js'

const CONFIG = '/etc/nginx/nginx.conf'
const FILES = '/etc/nginx/files'

/**
 * Echo servers `v1` to `v3`, as Services. Their port 80 is wherever they happen to listen. `add` starts another, with
 * any of the echoes.
 */
export async function startBackends(t) {
  const sockets = new Map()
  const services = []
  async function add(name, { start = startEcho, port = {}, ...options } = {}) {
    const server = await start('127.0.0.1:0', name, options)
    t.teardown(() => closeServer(server))
    const clusterIP = `127.0.1.${services.length + 1}`
    sockets.set(clusterIP, `127.0.0.1:${server.address().port}`)
    services.push(service(name, { clusterIP, ports: [{ name: 'main', port: 80, ...port }] }))
    return server
  }
  for (const name of ['v1', 'v2', 'v3']) await add(name)
  return { services, add, locate: (host) => sockets.get(host) }
}

/** Reads from a list of objects as from a cluster that serves every kind. They were created in the order given. */
function readerOf(manifests) {
  const objects = manifests.map(({ metadata, stringData, ...rest }, i) => ({
    ...rest,
    ...(stringData && { data: secretData(stringData) }),
    metadata: { namespace: 'default', creationTimestamp: new Date(i * 1000).toISOString(), ...metadata },
  }))
  const list = async ({ kind }, { where = () => true } = {}) => objects.filter((it) => it.kind === kind && where(it))
  const get = async (kind, _, name) => (await list(kind, { where: (it) => it.metadata.name === name }))[0]
  return { get, list, serves: async () => true, may: async () => true }
}

/** Renders routes and policies, and runs them in real nginx with no cluster: so nothing validates or defaults them on the way. */
export async function serve({ services, locate }, objects, options = {}) {
  const { listeners = [HTTP], secrets = [], proxy = {}, settings = {}, spec = {} } = options
  const view = { kube: readerOf([...objects, ...services, ...secrets]), records: NO_RECORDS }
  const edge = gateway('edge', { listeners, ...spec })
  const source = { gateway: edge, spec: gatewaySpec.parse(edge.spec), unknown: [] }
  const traffic = await readTraffic(view, source, proxy, settingsFrom(settingsSchema.parse(settings)))
  const site = siteFor(traffic.listeners, traffic.routes, proxy)
  const config = site.render({ directory: FILES })
  const files = Object.entries(site.files).map(([name, content]) => [`${FILES}/${name}`, content])

  const nginx = await startNginx({ files: new Map([[CONFIG, config], ...files]), config: CONFIG, locate })
  const door = (port) => ({ host: nginx.address, port: nginx.ports.get(port) })
  const routeOf = (name) => traffic.routes.find(({ object }) => object.metadata.name === name)
  return {
    ...{ nginx, config, door, routeOf, listeners: traffic.listeners },
    refusalOf: (name) => routeOf(name).attachments[0].refusal,
    /** What is wrong with the policy or filter of this name. */
    problemOf: (name) => traffic.policies.reports().find(({ object }) => object.metadata.name === name)?.problems[0],
    ask: (path, { port, ...options } = {}) => send(door(port ?? (options.sni === undefined ? 80 : 443)), path, options),
  }
}

/** The same, until the test ends. */
export async function serving(t, ...parameters) {
  const served = await serve(...parameters)
  t.teardown(() => served.nginx.stop())
  return served
}
