import { parseConfig } from '../../lib/config/load.ts'
import { referencesIn } from '../../lib/config/references.ts'
import { addressesOf } from '../../lib/controllers/dns/gateways.ts'
import { awsPermissionsFor } from '../../lib/controllers/index.ts'
import { loadBalancerZone } from '../../lib/providers/aws/load-balancers.ts'
import t from '../support/tap.js'

const configWith = (dns, sections = { nginxGateway: {} }) => {
  const prod = { inCluster: true, ...sections, dns: { domains: ['example.com'], ...dns } }
  return parseConfig(JSON.stringify({ clusters: { prod } }), 'gatehouse.yaml')
}

const cloudflare = { accountId: 'account', apiToken: { env: 'TOKEN' } }

t.test('a section that cannot work is refused, with what it lacks', async (t) => {
  const cases = [
    [[{ provider: 'route53' }, {}], /clusters.prod.dns: expected an nginxGateway section/],
    [[{ provider: 'cloudflare' }], /dns.provider: expected dns.cloudflare with an accountId and an apiToken/],
    [[{ provider: 'gcp' }], /dns.provider: expected one of cloudflare, route53/],
    [[{ provider: 'route53', domains: [] }], /dns.domains: expected at least 1/],
    [[{ provider: 'route53', domains: ['*.example.com'] }], /dns.domains.0: expected a domain such as example.com/],
  ]
  for (const [given, message] of cases) t.throws(() => configWith(...given), message)
})

t.test('its token is a secret like any other', async (t) => {
  t.fits(referencesIn(configWith({ provider: 'cloudflare', cloudflare })), [
    { path: 'clusters.prod.dns.cloudflare.apiToken' },
  ])
})

t.test('the AWS roles cover Route 53 only where it is used, and only the types that are written', async (t) => {
  const rights = (dns, access) => awsPermissionsFor([configWith(dns).clusters.prod], access)
  const actions = (access) => rights({ provider: 'route53' }, access).flatMap(({ actions }) => actions)
  t.strictSame(rights({ provider: 'cloudflare', cloudflare }, 'write'), [])
  t.strictSame(actions('read'), ['ListHostedZones', 'ListResourceRecordSets'])
  t.strictSame(actions('write'), [...actions('read'), 'ChangeResourceRecordSets'])
  t.strictSame(rights({ provider: 'route53' }, 'write').at(-1).condition, {
    'ForAllValues:StringEquals': { 'route53:ChangeResourceRecordSetsRecordTypes': ['A', 'AAAA', 'CNAME', 'TXT'] },
  })
})

t.test("of a Gateway's addresses, its IPs count, or else one hostname", async (t) => {
  const cases = [
    [[], []],
    [
      ['lb.example.net', '2001:DB8:0::1', '192.0.2.1', '192.0.2.1'],
      ['192.0.2.1', '2001:db8::1'],
    ],
    [['B.example.net.', 'a.example.net'], ['a.example.net']],
    [['0123.cfargotunnel.com', 'not a name', 7], []],
  ]
  for (const [values, expected] of cases)
    t.strictSame(addressesOf({ status: { addresses: values.map((value) => ({ value })) } }), expected, values.join())
})

t.test("a load balancer's hostname gives the zone of its alias", async (t) => {
  const cases = {
    'edge-1.elb.us-east-1.amazonaws.com': 'Z26RNL4JYFTOTI',
    'dualstack.edge-1.us-east-1.elb.amazonaws.com': 'Z35SXDOTRQ7X7K',
    'edge-1.elb.cn-north-1.amazonaws.com.cn': 'Z3QFB96KMJ7ED6',
    'edge-1.elb.xx-new-1.amazonaws.com': undefined,
    'edge-1.elb.us-east-1.amazonaws.com.example.net': undefined,
  }
  for (const [hostname, zone] of Object.entries(cases)) t.equal(loadBalancerZone(hostname), zone, hostname)
})
