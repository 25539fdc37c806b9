import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { NAMESPACE, SERVICE } from '../../lib/kube/kinds.ts'
import { GATEWAY } from '../../lib/routes/gateway-api/kinds.ts'
import { groupBy } from '../../lib/support/collections.ts'
import { startAws } from '../certificates/aws.js'
import { gateway, httpRoute, to } from '../gateway/manifests.js'
import { endpoints, service } from '../support/manifests.js'
import { CLUSTER, startWorld, TestClock } from '../support/world.js'

export const PROVIDERS = ['cloudflare', 'route53']
export const IP = '203.0.113.10'
export const NLB = 'edge-0123456789abcdef.elb.eu-west-1.amazonaws.com'

export function exposed(where = 'edge', spec = {}, way = 'dns') {
  const manifest = gateway(where, spec)
  return { ...manifest, metadata: { ...manifest.metadata, annotations: { 'gatehouse.dev/expose': way } } }
}

export const site = (name, { hostnames = [`${name}.example.com`], parent = 'edge', path } = {}) =>
  httpRoute(name, [to('web', path)], { hostnames, parentRefs: [{ name: parent }] })

// Each provider's zones, as their owner sees and edits them. A record is `{type, name, value}`, and
// `inFull` adds their settings.

async function cloudflareZones(t, clock) {
  const cloudflare = await new CloudflareSimulator(clock).start()
  t.teardown(() => cloudflare.close())
  const { accountId, apiToken, baseUrl } = cloudflare.settings('')
  const zone = cloudflare.addZone('example.com')
  const idsAt = (type, name) => zone.find({ type, name }).map(({ id }) => ({ id }))
  return {
    ...{ cloudflare, zone, access: { accountId, apiToken, baseUrl } },
    addZone: (name) => cloudflare.addZone(name),
    all: () => cloudflare.records.map(({ type, name, content }) => ({ type, name, value: content })),
    inFull: () =>
      cloudflare.records
        .map(({ type, name, content, ttl, proxied, comment }) =>
          JSON.stringify([type, name, content, ttl, proxied, comment || null]),
        )
        .sort(),
    put: (type, name, ...values) =>
      zone.change({ deletes: idsAt(type, name), posts: values.map((content) => ({ type, name, content })) }),
    remove: (type, name) => zone.change({ deletes: idsAt(type, name) }),
  }
}

async function route53Zones(t) {
  const aws = await startAws(t)
  const ids = [await aws.addZone('example.com')]
  const setsIn = async (HostedZoneId) =>
    (await aws.route53.listResourceRecordSets({ HostedZoneId })).ResourceRecordSets.filter(
      ({ Type }) => Type !== 'NS' && Type !== 'SOA',
    )
  const change = (Action, ResourceRecordSet) =>
    aws.route53.changeResourceRecordSets({
      HostedZoneId: ids[0],
      ChangeBatch: { Changes: [{ Action, ResourceRecordSet }] },
    })
  const recordsIn = ({ Type: type, Name, ResourceRecords, AliasTarget: alias }) =>
    (alias ? [`alias ${alias.HostedZoneId} ${alias.DNSName}`] : ResourceRecords.map(({ Value }) => Value)).map(
      (value) => ({ type, name: Name.replace('\\052', '*').slice(0, -1), value }),
    )
  return {
    ...{ aws, change, access: { baseUrl: aws.settings.endpoint } },
    addZone: async (name) => ids.push(await aws.addZone(name)),
    all: async () => (await Promise.all(ids.map(setsIn))).flat().flatMap(recordsIn),
    inFull: () => setsIn(ids[0]),
    put: (Type, Name, ...values) =>
      change('UPSERT', { Type, Name, TTL: 60, ResourceRecords: values.map((Value) => ({ Value })) }),
    remove: async (type, name) =>
      change(
        'DELETE',
        (await setsIn(ids[0])).find(({ Type, Name }) => Type === type && Name === `${name}.`),
      ),
  }
}

export const zonesAt = (t, provider, clock) => (provider === 'cloudflare' ? cloudflareZones(t, clock) : route53Zones(t))

/**
 * A world with the zone example.com and the Service `web`. Unless it is `bare`, it also has the exposed Gateway `edge`,
 * at the address `IP`. `sections(zones)` replaces sections of the cluster.
 */
export async function dnsWorld(t, { provider = 'cloudflare', settings, sections, bare, ...options } = {}) {
  const clock = new TestClock()
  const zones = await zonesAt(t, provider, clock)
  const dns = { provider, domains: ['example.com'], [provider]: zones.access, ...settings }
  const world = await startWorld(t, {
    ...{ clock, runners: [], sections: { nginxGateway: {}, dns, ...sections?.(zones) } },
    ...options,
  })
  const owner = `${CLUSTER}/${(await world.get(NAMESPACE, 'kube-system')).metadata.uid.slice(0, 8)}`
  const tag = `"heritage=gatehouse,owner=${owner}"`
  const context = {
    ...{ world, zones, tag, dns },
    /** The records, as sorted lines. Our own owner tags read `ours`. */
    lines: async () =>
      (await zones.all()).map(({ type, name, value }) => `${type} ${name} ${value === tag ? 'ours' : value}`).sort(),
    /** What a cloud does when it has made a Gateway's load balancer. */
    async balance(addresses, name = 'edge') {
      const ingress = addresses.map((it) => (/^[\d.]+$|:/.test(it) ? { ip: it } : { hostname: it }))
      await world.patch(SERVICE, `${name}-nginx`, { status: { loadBalancer: { ingress } } }, 'status')
    },
    expose: (way, name = 'edge') =>
      world.patch(GATEWAY, name, { metadata: { annotations: { 'gatehouse.dev/expose': way } } }),
    /** From now on, notes each of these hosts that has no address after a write to the provider. */
    watchForGaps(...hosts) {
      const gaps = []
      world.intercept = async (call, send) => {
        const reply = await send()
        const names = call.system === 'cloud' && call.write && groupBy(await zones.all(), ({ name }) => name)
        if (names) gaps.push(...hosts.filter((host) => !names.has(host)))
        return reply
      }
      return gaps
    },
    async isSilent(t) {
      t.strictSame((await world.counting(() => world.resync())).writes, [], 'a resync writes nothing')
    },
  }
  await world.kubectl.apply(service('web'), endpoints('web'), ...(bare ? [] : [exposed()]))
  await world.resync()
  if (!bare) await context.balance([IP])
  return context
}

/** The lines of hosts that lead to one IPv4 address. */
export const published = (address, ...hosts) =>
  hosts.flatMap((host) => [`A ${host} ${address}`, `TXT _gatehouse.${host.replace('*', '_wildcard')} ours`]).sort()
