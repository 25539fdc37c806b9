import { GatewayRunner } from '../../infra/sandbox/gateway/runner.ts'
import { GATEWAY, HTTP_ROUTE } from '../../lib/routes/gateway-api/kinds.ts'
import { sharedCluster } from '../support/cluster.js'
import { service } from '../support/manifests.js'
import { startWorld } from '../support/world.js'
import { send } from './client.js'

/** Conditions as `{Accepted: 'True/Accepted'}`. */
export const summary = ({ conditions }) =>
  Object.fromEntries(conditions.map(({ type, status, reason }) => [type, `${status}/${reason}`]))

export const messageOf = ({ conditions }, type) => conditions.find((condition) => condition.type === type)?.message

export const ROLLOUT = { updates: 'rollout' }

/** A world with the Services `web` and `api`. Without `nginx`, pods are only marked available. */
export async function gatewayWorld(t, { settings = {}, nginx = true, services = ['web', 'api'], ...options } = {}) {
  const runner = new GatewayRunner((await sharedCluster()).plane)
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
