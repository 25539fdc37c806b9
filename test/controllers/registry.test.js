import t from '../support/tap.js'
import { secretsFor } from '../../lib/app/secrets.ts'
import { parseConfig } from '../../lib/config/load.ts'
import { keyName, keysFor, refName } from '../../lib/contract/index.ts'
import { modulesFor, RESOURCE_TYPES } from '../../lib/controllers/index.ts'

const SECTIONS_IN_FULL = {
  cloudflare: { accountId: 'account', tunnelName: 'prod', apiToken: 'token' },
  certificates: {
    gcp: { project: 'project', accessToken: 'token' },
    acm: { region: 'us-east-1' },
    acme: { directory: 'https://127.0.0.1/dir', accountKey: 'key', agreeToTerms: true, domains: ['example.com'] },
  },
  ngrok: { apiKey: 'key', authtoken: 'token' },
  nginxGateway: {},
  dns: { provider: 'cloudflare', domains: ['example.com'], route53: {} },
  nginxIngress: {},
}

function configure(sections) {
  const config = parseConfig(JSON.stringify({ clusters: { prod: { inCluster: true, ...sections } } }), 'gatehouse.yaml')
  const site = { cluster: 'prod', namespace: 'gatehouse-system', softDeleteGrace: 0, secrets: secretsFor(config) }
  return modulesFor(config.clusters.prod).map((module) => ({ ...module, ...module.create(site) }))
}

const controllers = configure(SECTIONS_IN_FULL)

t.test('the declared resource types are exactly those that the drivers have', async (t) => {
  const declaration = ({ type, scope, role }) => `${type} ${scope} ${role}`
  const driven = new Set(controllers.flatMap(({ drivers }) => drivers).map(declaration))
  t.strictSame([...RESOURCE_TYPES.values()].map(declaration).sort(), [...driven].sort())
})

t.test('a type describes its resources', async (t) => {
  const cases = [
    ['cloudflare-dns', 'shop.example.com', 'dns', 'CNAME', undefined],
    ['ngrok-domain', 'shop.ngrok.app', 'dns', 'Reserved domain', undefined],
    ['validation-record', '_x.example.com', 'certificate', 'Validation record', undefined],
    ['acm-attachment', 'shop/site', 'certificate', 'Attachment to the Ingress', 'Ingress/shop/site'],
    ['route-status', 'shop/cart', 'route', 'Gateway route', 'HTTPRoute/shop/cart'],
    ['object', 'apps/v1/Deployment/deployments/edge/nginx', 'workload', 'Deployment', 'Deployment/edge/nginx'],
  ]
  for (const [type, name, ...expected] of cases) {
    const { role, describe } = RESOURCE_TYPES.get(type)
    const { label, object } = describe(name)
    t.strictSame([role, label, object && refName(object)], expected, type)
  }
})

t.test('a routing names the keys for a change, and survives being baked into a function', async (t) => {
  const routings = JSON.parse(JSON.stringify(controllers.map(({ routing }) => routing)))
  const GATEWAYS = 'gateway.networking.k8s.io'
  const cases = [
    ['networking.k8s.io ingresses shop web', 'cloudflare/tunnel', 'certificates/shop'],
    ['networking.k8s.io ingresses', 'cloudflare/tunnel', 'certificates/*'],
    ['ingress.k8s.ngrok.com domains shop web', 'ngrok/domains/shop/web'],
    ['ingress.k8s.ngrok.com domains shop', 'ngrok/*'],
    [
      `${GATEWAYS} gateways shop $&{namespace}`,
      'certificates/acme:shop',
      'nginxGateway/shop/$&{namespace}',
      'dns/gateways',
    ],
    [`${GATEWAYS} gatewayclasses  nginx`, 'nginxGateway/classes', 'nginxGateway/*'],
    ['k8s.nginx.org nginxingresscontrollers edge main', 'nginxIngress/cluster'],
    [' services shop web'],
  ]
  for (const [changed, ...expected] of cases) {
    const [group, resource, namespace, name] = changed.split(' ')
    const change = { cluster: 'prod', group, resource, namespace, name }
    t.strictSame(routings.flatMap((routing) => keysFor(routing, change)).map(keyName), expected, changed)
  }
})

t.test('twinLeases is an alias of legacyLeases', async (t) => {
  const leasesWith = (settings) => configure({ nginxIngress: settings })[0].legacyLeases
  t.strictSame(leasesWith({}), ['ca5c10a7.nginx.org'])
  t.strictSame(leasesWith({ legacyLeases: ['mine'] }), ['mine'])
  t.strictSame(leasesWith({ twinLeases: ['mine'] }), ['mine'])
  t.strictSame(leasesWith({ twinLeases: [] }), [])
  t.throws(
    () => leasesWith({ legacyLeases: ['a'], twinLeases: ['b'] }),
    /nginxIngress: expected legacyLeases or its alias/,
  )
})
