// Our client and Cloudflare's own, each against the simulator. No cluster is involved.
import Cloudflare from 'cloudflare'
import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { signsOfLife } from '../../lib/controllers/cloudflare-tunnel/connector.ts'
import { CloudflareApi } from '../../lib/providers/cloudflare/api.ts'
import { configurationOf, writeConfiguration } from '../../lib/providers/cloudflare/configuration.ts'
import { CloudflareDns } from '../../lib/providers/cloudflare/dns.ts'
import { Tunnels } from '../../lib/providers/cloudflare/tunnel-driver.ts'
import { memoised } from '../../lib/support/collections.ts'
import t from '../support/tap.js'

const TXT = { type: 'TXT', name: 'note.example.com', content: 'text', ttl: 1 }

/** It has no cluster, so nothing that is given it can read one. */
function newContext() {
  const listings = new Map()
  return {
    now: Date.now,
    call: (_call, send) => send(undefined),
    once: (name, load) => memoised(listings, name, load),
    forget: (name) => listings.delete(name),
  }
}

async function account(t) {
  const cloudflare = await new CloudflareSimulator().start()
  t.teardown(() => cloudflare.close())
  const secrets = { read: async (value) => value, conceal() {} }
  const api = new CloudflareApi(cloudflare.settings('prod'), secrets)
  const [tunnels, dns] = [new Tunnels(api, secrets), new CloudflareDns(api)]
  const [zone, tunnel] = [cloudflare.addZone('example.com'), cloudflare.addTunnel('prod')]
  const reads = {
    tunnels: () => tunnels.named(newContext(), 'prod'),
    token: () => tunnels.token(newContext(), tunnel.id),
    connectors: () => tunnels.connectors(newContext(), tunnel.id),
    configuration: () => configurationOf(tunnels, newContext(), tunnel.id),
    zones: () => dns.zones(newContext()),
    records: () => dns.everyRecord(newContext(), zone.id),
  }
  const writes = {
    create: () => tunnels.create(newContext(), 'new'),
    configure: () => writeConfiguration(tunnels, newContext(), tunnel.id, { rest: {}, byHost: new Map() }),
    batch: () => dns.send(newContext(), zone.id, [{ posts: [TXT] }]),
  }
  return { cloudflare, tunnels, tunnel, reads, writes }
}

const outcomeOf = (call) => call().catch(({ kind, reason }) => ({ kind, reason }))
const UNEXPECTED = { kind: 'retry', reason: 'UnexpectedReply' }

t.test('a reply of the wrong shape, or about something else, is retried', async (t) => {
  const { cloudflare, tunnels, reads, writes } = await account(t)
  const answer = (body) => (cloudflare.faults = [{ status: 200, body }])
  const bodies = [{}, '', [], ...[undefined, null, {}, [{}], 'text'].map((result) => ({ success: true, result }))]
  for (const [name, call] of Object.entries({ ...reads, ...writes })) {
    for (const body of bodies) {
      answer(body)
      t.strictSame(await outcomeOf(call), UNEXPECTED, `${name}: ${JSON.stringify(body)}`)
    }
  }
  const others = [
    [reads.token, btoa(JSON.stringify({ t: 'other' }))],
    [reads.configuration, { tunnel_id: 'other', config: null }],
    [writes.create, { id: 'id', name: 'other' }],
  ]
  for (const [call, result] of others) {
    answer({ success: true, result })
    t.strictSame(await outcomeOf(call), UNEXPECTED, JSON.stringify(result))
  }
  cloudflare.faults = [
    { match: /recorded$/, status: 200, body: { success: true, result: { id: 'other', name: 'prod' } } },
  ]
  t.strictSame(await outcomeOf(() => tunnels.named(newContext(), 'prod', 'recorded')), UNEXPECTED)

  answer({ success: true, result: [{ id: 'id', type: 'NEW', name: 'Odd.Example.com.', comment: null }] })
  t.fits(await reads.records(), [{ name: 'odd.example.com', content: '' }], 'an odd record blocks nothing')
})

t.test('only a refused write is invalid, and never for its credential', async (t) => {
  const { cloudflare, reads, writes } = await account(t)
  const kinds = async (calls) => {
    const outcomes = await Promise.all(Object.values(calls).map(outcomeOf))
    return [...new Set(outcomes.map(({ kind }) => kind))]
  }
  for (const code of [6003, 9106, 9109, 10000, 10001]) {
    cloudflare.refusing = code
    t.strictSame(await kinds({ ...reads, ...writes }), ['retry'], `code ${code}`)
  }
  cloudflare.faults = [{ status: 400, body: { success: false, errors: [{ code: 1004, message: 'No' }] } }]
  t.strictSame([await kinds(reads), await kinds(writes)], [['retry'], ['invalid']])
  cloudflare.faults = [{ status: 400, body: '<html>A proxy</html>' }]
  t.strictSame(await kinds(writes), ['retry'])
})

t.test('connectors on a recorded tunnel are a sign of life', async (t) => {
  const { cloudflare, tunnels, tunnel } = await account(t)
  const records = [
    { type: 'cloudflare-tunnel', name: 'prod', outputs: { id: tunnel.id } },
    { type: 'cloudflare-tunnel', name: 'never-made', outputs: {} },
  ]
  const signs = () => signsOfLife(tunnels, records, newContext())
  t.strictSame(await signs(), [])
  cloudflare.connect('prod', 2)
  t.strictSame(await signs(), ['2 connectors are on its tunnel prod'])
  const lost = [{ id: 'id', conns: [] }]
  cloudflare.faults = [{ times: 1, status: 200, body: { success: true, result: lost } }]
  t.strictSame(await signs(), [], 'a connector without connections')
  cloudflare.faults = [{ times: 1 }]
  await t.rejects(signs(), /500/, 'a failed read is not silence')
  tunnel.deleted = true
  t.strictSame(await signs(), [])
})

t.test('the official SDK can work with the simulator', async (t) => {
  const { cloudflare } = await account(t)
  const { baseUrl: baseURL, apiToken, accountId: account_id } = cloudflare.settings()
  const credentials = { apiToken, apiKey: null, apiEmail: null, userServiceKey: null }
  const sdk = new Cloudflare({ baseURL, maxRetries: 0, ...credentials })
  const { cloudflared } = sdk.zeroTrust.tunnels
  async function every(pages) {
    const items = []
    for await (const item of pages) items.push(item)
    return items
  }

  const { id } = await cloudflared.create({ account_id, name: 'edge', config_src: 'cloudflare' })
  t.fits(await cloudflared.create({ account_id, name: 'file' }), { config_src: 'local' })
  await t.rejects(cloudflared.create({ account_id, name: 'edge' }), { status: 409 })
  t.fits(await every(cloudflared.list({ account_id, name: 'edge', is_deleted: false })), [{ id, status: 'inactive' }])
  t.equal(JSON.parse(atob(await cloudflared.token.get(id, { account_id }))).t, id)
  await t.rejects(cloudflared.configurations.get(id, { account_id }), { status: 404 })
  const config = { ingress: [{ hostname: 'a.example.com', service: 'http://a' }, { service: 'http_status:404' }] }
  await cloudflared.configurations.update(id, { account_id, config })
  t.fits(await cloudflared.configurations.get(id, { account_id }), { tunnel_id: id, version: 1, config })

  const life = async () => [
    await cloudflared.get(id, { account_id }),
    await every(cloudflared.connections.get(id, { account_id })),
  ]
  cloudflare.connect('edge')
  t.fits(await life(), [{ status: 'healthy', connections: undefined }, [{ config_version: 1, conns: [{}] }]])
  cloudflare.disconnect('edge')
  t.fits(await life(), [{ status: 'down' }, []])

  for (let i = 0; i < 6; i++) cloudflare.addZone(`example${i}.org`, { status: 'pending' })
  const zones = (query) => every(sdk.zones.list({ account: { id: account_id }, per_page: 5, ...query }))
  t.equal((await zones()).length, 7)
  const [{ id: zone_id }, ...others] = await zones({ status: 'active' })
  t.strictSame(others, [])
  const { records } = sdk.dns
  const { posts } = await records.batch({ zone_id, posts: [TXT, { ...TXT, name: 'other.example.com' }] })
  await records.edit(posts[0].id, { zone_id, ...TXT, content: 'edited' })
  t.fits(await every(records.list({ zone_id, name: { endswith: 'note.example.com' } })), [{ content: 'edited' }])
  t.strictSame(await records.delete(posts[0].id, { zone_id }), { id: posts[0].id })

  cloudflare.deleteZone(cloudflare.zones[0])
  await t.rejects(records.list({ zone_id }), { status: 404 })
  cloudflare.refusing = 9106
  await t.rejects(zones(), { status: 400 })
})
