// What a release stored, every later release must open whole. The fixtures are state directories, at least one
// for each format.
import { PutItemCommand } from '@aws-sdk/client-dynamodb'
import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { INGRESS } from '../../lib/kube/kinds.ts'
import { connect } from '../../lib/state/connect.ts'
import { openStore } from '../../lib/state/embedded.ts'
import { FORMAT } from '../../lib/state/table.ts'
import { CLUSTER, startWorld, TestClock } from '../support/world.js'
import { itemsIn } from './setup.js'
import t from '../support/tap.js'

const FIXTURES = [...Array.from({ length: FORMAT }, (_, i) => `format-${i + 1}`), 'format-1-with-summary']

async function restored(t, fixture) {
  const expected = JSON.parse(readFileSync(`test/fixtures/${fixture}.json`, 'utf8'))
  const directory = t.testdir()
  execFileSync('tar', ['-xzf', `test/fixtures/${fixture}.tar.gz`, '-C', directory])

  const clock = Object.assign(new TestClock(), { time: expected.time })
  const { accountId, tunnels, zoneId, records } = expected.cloudflare
  const cloudflare = Object.assign(await new CloudflareSimulator(clock).start(), { accountId, tunnels })
  t.teardown(() => cloudflare.close())
  Object.assign(cloudflare.addZone('example.com'), {
    id: zoneId,
    records: new Map(records.map((record) => [record.id, record])),
  })

  const world = await startWorld(t, { clock, sections: { cloudflare: cloudflare.settings('prod') } })
  world.client.destroy()
  await world.store.close()
  world.store = await openStore(directory)
  world.client = connect(world.store.location)
  await world.reconfigure()
  return { world, cloudflare, expected }
}

for (const fixture of FIXTURES) {
  t.test(`the table ${fixture} opens whole, and is worked from`, async (t) => {
    const { world, cloudflare, expected } = await restored(t, fixture)
    const { state } = world
    t.equal((await itemsIn(world.client)).length, expected.items)
    t.fits(await world.records(), expected.records)
    const [key] = expected.records.filter(({ state }) => state === 'soft-deleted').map((record) => record.key)
    t.ok((await state.work.get(key)).dueAt > expected.time, 'a purge is still scheduled')
    t.fits(await state.claims.read(`cloudflare/${cloudflare.accountId}#cloudflare-tunnel:prod`), {
      holders: ['test/cloudflare/tunnel'],
    })
    const change = { cluster: CLUSTER, group: '', resource: 'services', namespace: 'shop', name: 'api' }
    t.fits(await state.dependencies.dependants([change]), [{ key: { controller: 'cloudflare' } }])
    t.equal((await state.clusters.heartbeats(CLUSTER)).length, 5)
    for (const name of ['status', 'work', 'records', 'hosts', 'activity'])
      t.equal((await world.admin('GET', `/admin/api/${name}`)).statusCode, 200, name)

    // The cluster that it was written for is gone, and this one takes its place.
    await state.clusters.update(CLUSTER, { identity: undefined })
    await world.apply(readFileSync('examples/cloudflare.yaml', 'utf8'))
    await world.resync()
    t.strictSame(cloudflare.records, expected.cloudflare.records, 'no DNS record is written again')
    t.fits(await state.holders.read(), [{ host: 'shop.example.com', holder: CLUSTER }])
    await world.delete(INGRESS, 'shop/shop')
    t.strictSame(cloudflare.records, [])
  })
}

t.test('a pass removes the summary, which an earlier release on the same table would trust', async (t) => {
  const { world } = await restored(t, 'format-1-with-summary')
  const key = { cluster: CLUSTER, controller: 'cloudflare', name: 'tunnel' }
  t.fits(await world.state.work.get(key), { summary: { digests: String } })
  await world.state.clusters.update(CLUSTER, { identity: undefined })
  await world.apply(readFileSync('examples/cloudflare.yaml', 'utf8'))
  t.fits(await world.state.work.get(key), { summary: undefined, error: undefined })
})

t.test('a table of a later format is refused, not misread', async (t) => {
  const { world } = await restored(t, 'format-1')
  const Item = { pk: { S: 'clusters' }, sk: { S: 'newer' }, format: { N: String(FORMAT + 1) } }
  await world.client.send(new PutItemCommand({ TableName: 'gatehouse', Item }))
  await world.state.clusters.update('newer', { lastEventAt: 1 })
  await t.rejects(world.state.clusters.get('newer'), /upgrade it/)
})
