import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { ConnectorRunner } from '../../infra/sandbox/simulators/cloudflare/connector.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { adminOf, deadServer } from '../operations/setup.js'
import { secondCluster, sharedCluster } from '../support/cluster.js'
import { endpoints, ingress, rule, service } from '../support/manifests.js'
import { startWorld, TestClock } from '../support/world.js'

export const SHOP = 'shop.example.com'
export const shop = () => ingress('shop', [rule(SHOP)])

/** Two clusters, `blue` and `green`, each with an API server of its own and the Service `web`. */
export async function twoClusters(t, { sectionsOf, runnersOf = () => [], ...options }) {
  const [first, second] = await Promise.all([sharedCluster(), secondCluster()])
  const member = (name, cluster) => ({ cluster, sections: sectionsOf(name), runners: runnersOf(name, cluster) })
  const world = await startWorld(t, {
    ...{ name: 'blue', ...member('blue', first), others: { green: member('green', second) } },
    ...options,
  })
  const [blue, green] = [world, world.others.green]
  for (const { kubectl } of [blue, green]) await kubectl.apply(service('web'), endpoints('web'))
  await world.resync()
  const admin = adminOf(world)
  return {
    ...{ world, blue, green, admin },
    holding: async (host = SHOP) => (await world.state.holders.read([host]))[0],
    /** What `hosts` shows of a host, by cluster. */
    shown: async (host = SHOP) =>
      Object.fromEntries((await admin.get('hosts', { host })).items.map((it) => [it.cluster, it])),
    /** Asks for the plan, and confirms it. The passes are left to the next `settle`. */
    async order(query) {
      const { hash } = await admin.get('move', query)
      return admin.post('move', { ...query, hash })
    },
    async isSilent(t) {
      t.strictSame((await world.counting(() => world.resync())).writes, [], 'a resync writes nothing')
    },
  }
}

/** The two, with tunnels of their own names in one account. `sections(name, cloudflare)` adds to or replaces theirs. */
export async function tunnelFleet(t, { settings, sections, ...options } = {}) {
  const clock = new TestClock()
  const cloudflare = await new CloudflareSimulator(clock).start()
  t.teardown(() => cloudflare.close())
  const zone = cloudflare.addZone('example.com')
  cloudflare.access.addPolicy('staff')
  const context = await twoClusters(t, {
    clock,
    sectionsOf: (name) => ({
      cloudflare: { ...cloudflare.settings(name), ...settings },
      ...sections?.(name, cloudflare),
    }),
    runnersOf: (_name, { kubectl }) => [new ConnectorRunner(cloudflare, kubectl)],
    ...options,
  })

  /** The name of the tunnel that the host's record leads to, or else the record's content. */
  function leadsTo(host = SHOP) {
    const content = cloudflare.records.find(({ name, type }) => name === host && type !== 'TXT')?.content
    return cloudflare.tunnels.find(({ id }) => content === `${id}.cfargotunnel.com`)?.name ?? content
  }

  /**
   * Checks before every call to Cloudflare, and so after every write, that each host leads to a tunnel that has its
   * route, or to one of the `others`. Returns a function that lists the gaps.
   */
  function watchForGaps(hosts = [SHOP], others = []) {
    const gaps = []
    function check() {
      for (const host of hosts) {
        const target = leadsTo(host)
        const isRouted = cloudflare.rules(target).some(({ hostname }) => hostname === host)
        if (!isRouted && !others.includes(target))
          gaps.push(`${host} -> ${target} after ${cloudflare.writes.at(-1)?.url}`)
      }
    }
    cloudflare.calls.push = (call) => (check(), Array.prototype.push.call(cloudflare.calls, call))
    return () => (check(), gaps)
  }

  return { ...context, cloudflare, zone, leadsTo, watchForGaps }
}

/** Blue holds the host, and green stands by. */
export async function withStandby(t, options) {
  const context = await tunnelFleet(t, options)
  await context.blue.apply(shop())
  const gaps = context.watchForGaps()
  await context.green.apply(shop())
  return { ...context, gaps }
}

/** The bodies of the writes to DNS so far. */
export const batchesOf = ({ writes }) => writes.filter(({ url }) => url.endsWith('/batch')).map(({ body }) => body)

/** Gatehouse loses its way to blue's API server until the returned function is called. */
export async function cutOffBlue(t, world) {
  const { sections } = world.options
  await world.reconfigure({ sections: { ...sections, server: await deadServer(t) } })
  await world.resync()
  return async () => {
    await world.reconfigure({ sections })
    await world.advance(MINUTE)
    await world.resync()
  }
}

/** For a crash test: an operator whose command has failed runs it again. A restore may have been done by then. */
export const insisting = (query) => async (context) => {
  const { world, order } = context
  const result = await order(query).catch(() => undefined)
  if (result?.finished) return
  await world.afterPass()
  await order(query).catch((error) => {
    if (!/has replaced no record/.test(error.message)) throw error
  })
}
