// What is particular to one provider, and the way from one to another.
import { INGRESS } from '../../lib/kube/kinds.ts'
import { HTTP_ROUTE } from '../../lib/routes/gateway-api/kinds.ts'
import { SECOND } from '../../lib/support/time.ts'
import { startAws } from '../certificates/aws.js'
import { adminOf, site as tunnelled } from '../operations/setup.js'
import t from '../support/tap.js'
import { dnsWorld, IP, NLB, published, site } from './setup.js'

const SHOP = 'shop.example.com'

const besideTunnel = (t) =>
  dnsWorld(t, {
    settings: { cloudflare: undefined },
    sections: ({ cloudflare }) => ({ cloudflare: { ...cloudflare.settings('prod'), gatewayNamespaces: ['default'] } }),
  })

t.test("it borrows the tunnel's account, and each waits for the other to let go of a host", async (t) => {
  const { world, lines, isSilent } = await besideTunnel(t)
  await world.apply(site('shop'))
  await world.apply(tunnelled('shop'))
  t.strictSame(await lines(), published(IP, SHOP))
  t.fits(await world.events('shop', 'CloudflareSyncFailed'), [{ message: /leads to the load balancer of a Gateway/ }])
  await isSilent(t)

  await world.delete(HTTP_ROUTE, 'shop')
  await world.advance(20 * SECOND)
  const throughTunnel = await lines()
  t.fits(throughTunnel, [/^CNAME shop.example.com .*cfargotunnel.com$/, /^TXT _ctic_managed.shop/])
  await world.apply(site('shop'))
  t.strictSame(await lines(), throughTunnel)
  t.fits(await world.events('shop', 'DnsConflict'), [{ message: `${SHOP} belongs to the tunnel "prod"` }])
  await isSilent(t)

  await world.delete(INGRESS, 'shop')
  await world.advance(20 * SECOND)
  t.strictSame(await lines(), published(IP, SHOP))
})

t.test('a Gateway goes to the tunnel and back, and each record is written once', async (t) => {
  const { world, zones, lines, balance, expose, isSilent } = await besideTunnel(t)
  await world.apply(site('shop'))
  const batches = () => zones.cloudflare.writes.filter(({ url }) => url.endsWith('/batch')).length
  const before = batches()
  await expose('cloudflare-tunnel')
  await world.advance(10 * SECOND)
  t.fits(await lines(), [/^CNAME shop.example.com .*cfargotunnel.com$/, /^TXT _ctic_managed.shop/])
  await isSilent(t)

  await expose('dns')
  t.strictSame(await lines(), [], "neither the tunnel's name nor the cluster IP is taken for its address")
  await balance(['203.0.113.11'])
  t.strictSame(await lines(), published('203.0.113.11', SHOP))
  await isSilent(t)
  t.equal(batches() - before, 4)
})

t.test("Cloudflare's proxy is off, and stays on if someone switches it on", async (t) => {
  const { world, zones, balance, isSilent } = await dnsWorld(t)
  const address = () => zones.zone.find({ name: SHOP })
  await world.apply(site('shop'))
  t.fits(address(), [{ proxied: false, ttl: 60 }])
  const [{ id }] = address()
  zones.zone.change({ patches: [{ id, proxied: true }] })
  await isSilent(t)
  await balance(['203.0.113.11'])
  t.fits(address(), [{ id, content: '203.0.113.11', proxied: true }])
  await balance([NLB])
  t.fits(address(), [{ type: 'CNAME', proxied: true }])
})

t.test('a record that Cloudflare refuses holds up no other', async (t) => {
  const { world, lines } = await dnsWorld(t)
  // It is a legal hostname, and leaves no room for the name of its owner tag.
  const long = `${['a', 'b', 'c'].map((letter) => letter.repeat(63)).join('.')}.${'d'.repeat(45)}.example.com`
  await world.apply(site('shop'), site('long', { hostnames: [long] }))
  t.strictSame(await lines(), published(IP, SHOP))
  t.fits(await world.events('long'), [{ reason: 'DnsSyncFailed', message: /DNS Validation Error/ }])
})

t.test('Route 53 gets changes that it can take, and that overwrite nothing', async (t) => {
  const { world, zones, lines, balance } = await dnsWorld(t, { provider: 'route53' })
  const lastChange = () => {
    const { input } = zones.aws.calls.findLast(({ operation }) => operation.startsWith('POST'))
    return [...input.matchAll(/<Action>(\w+)<.*?<Type>(\w+)</g)].map(([, action, type]) => `${action} ${type}`)
  }
  await world.apply(site('shop'))
  t.strictSame(lastChange(), ['CREATE A', 'CREATE TXT'])
  await balance(['lb.example.net'])
  t.strictSame(lastChange(), ['DELETE A', 'UPSERT CNAME'])
  await balance(['internal-edge-123.us-west-2.elb.amazonaws.com'])
  t.strictSame(lastChange(), ['DELETE CNAME', 'UPSERT A', 'UPSERT AAAA'])
  t.fits((await lines())[0], /alias Z1H1FL5HABSF5 /)

  const weighted = { Name: 'blog.example.com', Type: 'A', SetIdentifier: 'blue', Weight: 1, TTL: 60 }
  await zones.change('CREATE', { ...weighted, ResourceRecords: [{ Value: IP }] })
  await world.apply(site('blog'))
  t.fits(await world.events('blog'), [{ reason: 'DnsConflict', message: /a routing policy: blue/ }])

  zones.aws.faults.push({ match: /^POST/, error: 'InvalidChangeBatch', message: 'RRSet conflicts with other records' })
  await world.apply(site('mail'))
  t.fits(await world.events('mail'), [{ reason: 'DnsConflict', message: /^mail.example.com: .*conflicts with other/ }])
})

t.test('after a change of provider, the old records stay until their removal is approved', async (t) => {
  const { world, dns, lines } = await dnsWorld(t)
  const aws = await startAws(t)
  const HostedZoneId = await aws.addZone('example.com')
  await world.apply(site('shop'))
  const route53 = { baseUrl: aws.settings.endpoint }
  await world.reconfigure({ sections: { nginxGateway: {}, dns: { ...dns, provider: 'route53', route53 } } })
  await world.resync()
  const { ResourceRecordSets } = await aws.route53.listResourceRecordSets({ HostedZoneId })
  t.fits(
    ResourceRecordSets.filter(({ Type }) => Type === 'A'),
    [{ Name: `${SHOP}.`, ResourceRecords: [{ Value: IP }] }],
  )
  t.strictSame(await lines(), published(IP, SHOP))
  await adminOf(world).agree('approve')
  await world.settle()
  t.strictSame(await lines(), [])
})
