import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { serviceFor } from '../../infra/sandbox/simulators/cloudflare/rules.ts'
import { service } from '../support/manifests.js'
import { startWorld, TestClock } from '../support/world.js'

export const TUNNEL = 'prod'
export const FINALIZER = 'strrl.dev/cloudflare-tunnel-ingress-controller-controlled'

export const annotated = (values) =>
  Object.fromEntries(
    Object.entries(values).map(([name, value]) => [`cloudflare-tunnel-ingress-controller.strrl.dev/${name}`, value]),
  )

/** A world with a simulated account, the zone example.com and the Service `web`. `before` runs ahead of any pass. */
export async function cloudflareWorld(t, { settings, before, sections, resync = true, ...options } = {}) {
  const clock = new TestClock()
  const cloudflare = await new CloudflareSimulator(clock).start()
  t.teardown(() => cloudflare.close())
  const zone = cloudflare.addZone('example.com')
  const section = { ...cloudflare.settings(TUNNEL), ...settings }
  const world = await startWorld(t, { clock, sections: { cloudflare: section, ...sections }, ...options })
  await world.kubectl.apply(service('web'))
  const context = {
    ...{ world, cloudflare, zone, section },
    rules: () => cloudflare.rules(TUNNEL),
    hosts: () => [...new Set(cloudflare.rules(TUNNEL).flatMap(({ hostname }) => hostname ?? []))],
    dns: () => cloudflare.records.map(({ type, name }) => `${type} ${name}`).sort(),
    /** Where cloudflared would send a request. */
    answer: (url) => serviceFor(cloudflare.rules(TUNNEL), url),
  }
  await before?.(context)
  if (resync) await world.resync()
  return context
}

export const pair = (...hosts) => hosts.flatMap((host) => [`CNAME ${host}`, `TXT _ctic_managed.${host}`]).sort()

export const backend = (name, port = 80, namespace = 'default') =>
  `http://${name}.${namespace}.svc.cluster.local:${port}`
