import { once } from 'node:events'
import { createServer, request as forward } from 'node:http'
import { INGRESS } from '../../lib/kube/kinds.ts'
import { connect } from '../../lib/state/connect.ts'
import { HOUR, MINUTE } from '../../lib/support/time.ts'
import { cloudflareWorld } from '../cloudflare/setup.js'
import { ingress, rule } from '../support/manifests.js'
import t from '../support/tap.js'

const sites = (from, to) =>
  Array.from({ length: to - from }, (_, i) => ingress(`s${from + i}`, [rule(`s${from + i}.example.com`)]))

t.test('an hour of 5xx is met with back-off, deletes nothing, and is recovered from', async (t) => {
  const { world, cloudflare, zone } = await cloudflareWorld(t)
  await world.apply(...sites(0, 40))
  cloudflare.calls = []
  cloudflare.faults.push({ status: 502, body: '<html>Bad gateway</html>' })
  await world.apply(...sites(40, 42))
  await world.delete(INGRESS, 's0')
  await world.resync()
  await world.advance(HOUR)
  t.ok(cloudflare.calls.length < 200, `${cloudflare.calls.length} calls in the hour`)
  t.ok(await world.get(INGRESS, 's0'), 'the finalizer waits')
  t.fits(await world.events('s41', 'CloudflareSyncFailed'), [{ message: /Cloudflare answered 502/ }])
  cloudflare.faults = []
  await world.advance(6 * MINUTE)
  t.strictSame([zone.records.size, await world.get(INGRESS, 's0')], [82, undefined])
  t.fits(await world.state.work.list('test'), [{ error: undefined }])
})

t.test('a 429 stops every call until Retry-After', async (t) => {
  const { world, cloudflare, zone } = await cloudflareWorld(t)
  cloudflare.callsPerWindow = 1
  await world.apply(...sites(0, 1))
  const refused = cloudflare.calls.length
  cloudflare.callsPerWindow = 1200
  await world.apply(...sites(1, 30))
  await world.resync()
  await world.advance(4 * MINUTE)
  t.equal(cloudflare.calls.length, refused)
  await world.advance(2 * MINUTE)
  t.equal(zone.records.size, 60)
})

t.test('a pass in mid-flight makes no call after another worker was told to wait', async (t) => {
  const { world, cloudflare, section } = await cloudflareWorld(t)
  await world.apply(...sites(0, 1))
  const account = { id: `cloudflare/${section.accountId}` }
  let reads = 0
  world.intercept = async (call, send) => {
    const reply = await send()
    if (call.system === 'cloud' && ++reads === 2) await world.state.budgets.pause(account, world.clock.now() + MINUTE)
    return reply
  }
  cloudflare.calls = []
  await world.apply(...sites(1, 2))
  t.strictSame(cloudflare.writes, [])
  await world.advance(2 * MINUTE)
  t.equal(cloudflare.records.length, 4)
})

t.test('a table that throttles delays the work and loses none', async (t) => {
  const { world, zone } = await cloudflareWorld(t)
  let requests = 0
  let throttling = true
  const proxy = createServer((request, response) => {
    // Runs of refusals that are longer than the SDK's own retries.
    if (throttling && requests++ % 40 >= 32) {
      const refusal = { __type: 'com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException' }
      return response.writeHead(400, { 'content-type': 'application/x-amz-json-1.0' }).end(JSON.stringify(refusal))
    }
    const relay = (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers))
    request.pipe(forward(world.store.location.endpoint, { method: 'POST', headers: request.headers }, relay))
  })
  await once(proxy.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => proxy.close().closeAllConnections())
  world.client.destroy()
  world.client = connect({ ...world.store.location, endpoint: `http://127.0.0.1:${proxy.address().port}` })
  await world.reconfigure()

  for (const site of sites(0, 4)) await world.apply(site)
  throttling = false
  await world.advance(3 * MINUTE)
  t.strictSame(
    [requests > 40, zone.records.size, (await world.records('cloudflare-dns')).map(({ state }) => state)],
    [true, 8, Array(4).fill('active')],
  )
})
