import { closeServer, startEcho } from '../../infra/sandbox/gateway/echo.ts'
import { startNginx } from '../../infra/sandbox/nginx.ts'
import { nameFor } from '../../lib/controllers/nginx-gateway/nginx/blocks.ts'
import { nginxConfig } from '../../lib/controllers/nginx-gateway/nginx/config.ts'
import { CERTIFICATES_DIRECTORY } from '../../lib/controllers/nginx-gateway/children/configuration.ts'
import { readRoutes, serversFor } from '../../lib/controllers/nginx-gateway/routes.ts'
import { gatewaySpec } from '../../lib/routes/gateway-api/gateway-schema.ts'
import { readListeners } from '../../lib/routes/gateway-api/listeners.ts'
import { service } from '../support/manifests.js'
import { send } from './client.js'
import { gateway, HTTP } from './manifests.js'

const CONFIG = '/etc/nginx/nginx.conf'

/** Echo servers `v1` to `v3`, as Services. Their port 80 is wherever they happen to listen. */
export async function startBackends(t) {
  const sockets = new Map()
  const services = []
  for (const n of [1, 2, 3]) {
    const server = await startEcho('127.0.0.1:0', `v${n}`)
    t.teardown(() => closeServer(server))
    sockets.set(`127.0.1.${n}`, `127.0.0.1:${server.address().port}`)
    services.push(service(`v${n}`, { clusterIP: `127.0.1.${n}` }))
  }
  return { services, locate: (host) => sockets.get(host) }
}

/**
 * Renders routes and runs them in real nginx, with no cluster: so nothing validates or defaults them on the way.
 * The routes are taken to have been created in the order given.
 */
export async function serve({ services, locate }, httpRoutes, { listeners = [HTTP], secrets = [], proxy = {} } = {}) {
  const objects = [...services, ...secrets]
  const kube = { get: async ({ kind }, _, name) => objects.find((it) => it.kind === kind && it.metadata.name === name) }
  const edge = gateway('edge', { listeners })
  const aged = httpRoutes.map((route, i) => ({
    ...route,
    metadata: { creationTimestamp: new Date(i * 1000).toISOString(), ...route.metadata },
  }))
  const read = await readListeners(kube, edge, gatewaySpec.parse(edge.spec), 8081)
  const routes = await readRoutes(kube, 'default/edge', aged, read)
  const config = nginxConfig(serversFor(read, routes), proxy, { directory: CERTIFICATES_DIRECTORY })
  const files = new Map([[CONFIG, config]])
  for (const { secret, cert, key } of read.flatMap(({ certificates }) => certificates)) {
    const stem = `${CERTIFICATES_DIRECTORY}/${nameFor(secret)}`
    files.set(`${stem}.crt`, cert).set(`${stem}.key`, key)
  }

  const nginx = await startNginx({ files, config: CONFIG, locate })
  const door = (port) => ({ host: nginx.address, port: nginx.ports.get(port) })
  return {
    ...{ nginx, config, door, listeners: read },
    refusalOf: (name) => routes.find(({ object }) => object.metadata.name === name).attachments[0].refusal,
    ask: (path, { port, ...options } = {}) => send(door(port ?? (options.sni === undefined ? 80 : 443)), path, options),
  }
}
