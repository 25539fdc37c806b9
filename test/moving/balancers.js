import { GatewayRunner } from '../../infra/sandbox/gateway/runner.ts'
import { ConnectorRunner } from '../../infra/sandbox/simulators/cloudflare/connector.ts'
import { CONFIG_MAP, DEPLOYMENT, SERVICE } from '../../lib/kube/kinds.ts'
import { exposed, zonesAt } from '../dns/setup.js'
import { send } from '../gateway/client.js'
import { sharedCluster } from '../support/cluster.js'
import { TestClock } from '../support/world.js'
import { SHOP, twoClusters } from './setup.js'

export const ADDRESSES = { blue: '203.0.113.10', green: '203.0.113.20' }
export const TUNNEL = 'cloudflare-tunnel'

/**
 * Two clusters, each with the Gateway `edge`. `ways` says how each is exposed, by default with `dns`. With `nginx`,
 * blue's pods really run. `sections` are added to both.
 */
export async function gatewayFleet(t, { provider = 'cloudflare', ways = {}, nginx, sections } = {}) {
  const clock = new TestClock()
  const zones = await zonesAt(t, provider, clock)
  const { cloudflare } = zones
  cloudflare?.access.addPolicy('staff')
  const runner = nginx && new GatewayRunner((await sharedCluster()).plane)
  if (runner) {
    runner.assignsAddresses = false
    t.teardown(() => runner.close())
  }
  const isReal = (name) => !!runner && name === 'blue'
  const isTunnelled = (name) => ways[name] === TUNNEL
  const context = await twoClusters(t, {
    clock,
    sectionsOf: (name) => ({
      // A rollout leaves the configuration where a test can read it.
      nginxGateway: { updates: isReal(name) ? 'reload' : 'rollout' },
      ...(isTunnelled(name)
        ? { cloudflare: { ...cloudflare.settings(name), gatewayNamespaces: ['default'], access: { teamName: 'acme' } } }
        : { dns: { provider, domains: ['example.com'], [provider]: zones.access } }),
      ...sections,
    }),
    runnersOf: (name, { kubectl }) => [
      ...(isReal(name) ? [runner] : []),
      ...(isTunnelled(name) ? [new ConnectorRunner(cloudflare, kubectl)] : []),
    ],
  })
  const { world } = context
  const names = Object.keys(ADDRESSES)
  for (const name of names) await context[name].kubectl.apply(exposed('edge', {}, ways[name]))
  await world.settle()
  for (const name of names.filter((it) => !isTunnelled(it))) {
    const status = { loadBalancer: { ingress: [{ ip: ADDRESSES[name] }] } }
    await context[name].kubectl.patch(SERVICE, 'edge-nginx', { status }, 'status')
  }
  await world.settle()

  /** The cluster that the host's records lead to, or else their values. */
  async function leadsTo() {
    const records = (await zones.all()).filter(({ name, type }) => name === SHOP && type !== 'TXT')
    const clusterAt = (value) =>
      names.find((name) => ADDRESSES[name] === value) ??
      cloudflare?.tunnels.find(({ id }) => value === `${id}.cfargotunnel.com`)?.name
    return records.map(({ value }) => clusterAt(value) ?? value).join(' ')
  }

  /** Whether a request for the host that reaches the cluster gets to its route. */
  async function serves(name) {
    if (!names.includes(name)) return false
    if (isTunnelled(name) && !cloudflare.rules(name).some(({ hostname }) => hostname === SHOP)) return false
    if (isReal(name)) return (await send(runner.door('default/edge', 80), '/', { host: SHOP })).answer === 'web'
    const { volumes } = (await context[name].get(DEPLOYMENT, 'edge-nginx')).spec.template.spec
    const { data } = await context[name].get(CONFIG_MAP, volumes.find((it) => it.name === 'config').configMap.name)
    return data['nginx.conf'].includes(SHOP)
  }

  /** Checks after every call to the provider, and after every pass, that the host is served. Returns the gaps. */
  function watchForGaps() {
    const gaps = []
    async function check(when) {
      const target = await leadsTo()
      if (!(await serves(target))) gaps.push(`${SHOP} -> ${target} after ${when}`)
    }
    world.intercept = async (call, send) => {
      const reply = await send()
      if (call.system === 'cloud') await check(call.name)
      return reply
    }
    world.afterPass = (key) => check(key ? `a pass of ${key.cluster}/${key.controller}` : 'a command')
    return gaps
  }

  return { ...context, zones, cloudflare, leadsTo, serves, watchForGaps }
}

/** Blue holds the host, and green stands by. Both have these manifests. */
export async function bothServing(t, manifests, options) {
  const context = await gatewayFleet(t, options)
  await context.blue.apply(...manifests)
  await context.green.apply(...manifests)
  return context
}
