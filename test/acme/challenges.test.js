import { dnsAccessFor } from '../../lib/controllers/managed-certificate/acme/dns.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { startAws } from '../certificates/aws.js'
import { MCRT } from '../certificates/setup.js'
import t from '../support/tap.js'
import { acmeCertificate, acmeWorld } from './setup.js'

const NAME = '_acme-challenge.example.com'
const BOTH = acmeCertificate('web', 'example.com', '*.example.com')

t.test("on Cloudflare, another cluster's value at the same name stays", async (t) => {
  const { world, finish, zone, challenges, namesIn } = await acmeWorld(t)
  const { posts: theirs } = zone.change({ posts: [{ type: 'TXT', name: NAME, content: 'theirs' }] })
  await world.apply(BOTH)
  t.equal(challenges().length, 3)
  await finish()
  t.strictSame([await namesIn(), challenges()], [['*.example.com', 'example.com'], theirs])
})

t.test('two orders validate one name at the same time', async (t) => {
  const { world, finish, challenges, authority } = await acmeWorld(t)
  await world.apply(acmeCertificate('web', 'example.com'))
  await world.advance(10_000)
  await world.apply(acmeCertificate('kube-public/web', 'example.com'))
  t.equal(challenges().length, 2)
  await finish()
  t.strictSame([authority.orders.length, authority.issued, challenges()], [2, 2, []])
})

t.test('on Route 53, a value that another adds in the middle of a change stays', async (t) => {
  const aws = await startAws(t)
  const HostedZoneId = await aws.addZone('example.com')
  const settings = { cloudflare: undefined, route53: { baseUrl: aws.settings.endpoint } }
  const { world, authority, namesIn } = await acmeWorld(t, { settings })
  const records = async () =>
    (await aws.route53.listResourceRecordSets({ HostedZoneId })).ResourceRecordSets.flatMap((set) =>
      set.ResourceRecords.map(({ Value }) => ({ type: set.Type, name: set.Name.slice(0, -1), content: Value })),
    )
  authority.zones.records = records
  const values = async () => (await records()).filter(({ name }) => name === NAME).map(({ content }) => content)
  let changes = 0
  world.intercept = async (call, send) => {
    if (call.name === 'ChangeResourceRecordSets' && ++changes === 2) {
      const ResourceRecords = [...(await values()), '"theirs"'].map((Value) => ({ Value }))
      const ResourceRecordSet = { Name: NAME, Type: 'TXT', TTL: 60, ResourceRecords }
      await aws.route53.changeResourceRecordSets({
        HostedZoneId,
        ChangeBatch: { Changes: [{ Action: 'UPSERT', ResourceRecordSet }] },
      })
      // Route 53 refuses to delete a set that is no longer as the change says. moto does not.
      aws.faults.push({ match: /^POST/, error: 'InvalidChangeBatch', times: 1 })
    }
    return send()
  }
  await world.apply(BOTH)
  await world.advance(50_000)
  const [, raced] = aws.calls.filter(({ operation }) => operation.startsWith('POST')).map(({ input }) => input)
  t.strictSame(raced.match(/DELETE|CREATE|UPSERT|<Value>/g), ['DELETE', '<Value>', 'CREATE', '<Value>', '<Value>'])
  t.strictSame([(await values()).length, authority.callsTo(/chalZ/)], [3, []], 'Route 53 gets a minute to spread them')
  await world.advance(MINUTE)
  t.strictSame([await namesIn(), await values()], [['*.example.com', 'example.com'], ['"theirs"']])
})

t.test('a record goes to the end of the CNAMEs, also from a zone that is hosted elsewhere', async (t) => {
  const context = await acmeWorld(t, { settings: { domains: ['example.com', 'example.org'] } })
  const { world, finish, zone, cloudflare, elsewhere, challenges, namesIn, expectFailing } = context
  cloudflare.addZone('example.net')
  zone.change({ posts: [{ type: 'CNAME', name: NAME, content: 'com.example.net' }] })
  await world.apply(acmeCertificate('web', 'example.com'), acmeCertificate('far', 'example.org'))
  t.fits(challenges(), [{ name: 'com.example.net' }])
  await finish()
  const message =
    '_acme-challenge.example.org is in no zone of the Cloudflare account, and no CNAME leads from it to one'
  await expectFailing(t, ['example.org'], { code: 'ChallengeRecordFailed', message })

  elsewhere.push({ type: 'CNAME', name: '_acme-challenge.example.org', content: 'org.example.net' })
  await world.resync()
  t.fits(challenges(), [{ name: 'org.example.net' }])
  await finish()
  t.strictSame([await namesIn(), await namesIn('far'), challenges()], [['example.com'], ['example.org'], []])
})

t.test('the authority is not asked to look before the resolvers answer with the record', async (t) => {
  const { world, issue, authority, host, namesIn } = await acmeWorld(t)
  const { records } = authority.zones
  authority.zones.records = () => []
  await issue(acmeCertificate('web', 'example.com'))
  t.fits(await host('example.com'), { health: 'waiting', cause: { message: /does not answer with the TXT record/ } })
  t.strictSame(authority.callsTo(/chalZ/), [])
  authority.zones.records = records
  await world.advance(MINUTE)
  t.strictSame([await namesIn(), authority.orders.length], [['example.com'], 1])
})

t.test('a refused token is reported, and an object that is deleted midway leaves nothing behind', async (t) => {
  const { world, issue, cloudflare, challenges, messages, types, secrets } = await acmeWorld(t, {
    settings: { propagationDelay: '1h' },
  })
  cloudflare.refusing = 9109
  await issue(BOTH)
  t.fits(await messages('web', 'ChallengeRecordFailed'), [/Invalid access token/])
  cloudflare.refusing = undefined
  await world.resync()
  t.equal(challenges().length, 2)
  await world.delete(MCRT, 'web')
  t.strictSame([challenges(), await types(), await secrets()], [[], [], []])
})

t.test('the DNS provider is its own, or that of another section', async (t) => {
  const [own, ofDns, tunnel] = ['own', 'dns', 'tunnel'].map((accountId) => ({ accountId }))
  const route53 = (region, endpoint) => ({ route53: { region, endpoint } })
  const cases = [
    [{ cloudflare: own }, { cloudflare: tunnel, dns: { provider: 'route53' } }, { cloudflare: own }],
    [{ route53: { region: 'cn-north-1' } }, { cloudflare: tunnel }, route53('cn-north-1')],
    [{}, { cloudflare: tunnel, dns: { provider: 'cloudflare', cloudflare: ofDns } }, { cloudflare: ofDns }],
    [{}, { cloudflare: tunnel, dns: { provider: 'route53' } }, route53('us-east-1')],
    [{}, { cloudflare: tunnel }, { cloudflare: tunnel }],
    [{}, { certificates: { acm: { region: 'eu-west-1', baseUrl: 'url' } } }, route53('eu-west-1', 'url')],
    [{}, {}, route53('us-east-1')],
  ]
  for (const [settings, sections, expected] of cases) t.strictSame(dnsAccessFor(settings, sections), expected)
})
