import { parseConfig } from '../../lib/config/load.ts'
import { referencesIn } from '../../lib/config/references.ts'
import { awsPermissionsFor, modulesFor } from '../../lib/controllers/index.ts'
import { rightsFor } from '../../lib/manifests/install.ts'
import { deadServer, lines } from '../operations/setup.js'
import t from '../support/tap.js'
import { acmeCertificate, acmeWorld } from './setup.js'

const WEB = acmeCertificate('web', 'www.example.com')
const ACME = { directory: 'https://127.0.0.1/dir', accountKey: 'key', agreeToTerms: true, domains: ['example.com'] }

const sectionsOf = (sections) =>
  parseConfig(JSON.stringify({ clusters: { prod: { inCluster: true, ...sections } } }), 'gatehouse.yaml').clusters.prod

t.test('a plan lists the steps of an order, and asks for nothing', async (t) => {
  const { world, finish, admin, authority } = await acmeWorld(t)
  await world.kubectl.apply(WEB)
  const planned = lines(await admin.get('plan'))
  t.strictSame(authority.calls, [])
  await finish()
  const taken = world.logs
    .flatMap(({ step }) => step ?? [])
    .map(({ action, type, name }) => `${action} ${type} ${name}`)
  t.strictSame(planned.sort(), [...new Set(taken.map((line) => line.replace(/com\/.*/, 'com/<token>')))].sort())
  t.strictSame(lines(await admin.get('plan')), [])

  const [{ healthy, records }] = (await admin.get('explain', { subject: 'www.example.com' })).items
  t.fits([healthy, records], [true, [{ type: 'acme-certificate', name: 'default/web' }]])
})

t.test('doctor tries the key, the authority and the DNS provider before there is a certificate', async (t) => {
  const { world, admin, configure, cloudflare } = await acmeWorld(t)
  await world.resync()
  const faults = async () =>
    (await admin.get('doctor')).checks.filter(({ controller, result }) => controller && /failed|warn/.test(result))
  t.strictSame(await faults(), [])
  cloudflare.refusing = 9109
  await configure()
  t.fits(await faults(), [{ check: 'credentials', detail: /Invalid access token/ }])
  cloudflare.refusing = undefined
  await configure({ directory: `${await deadServer(t)}/dir` })
  t.fits(await faults(), [{ check: 'credentials', detail: /certificate authority at .* did not answer/ }])
  await configure({ accountKey: 'not a key at all' })
  t.fits(await faults(), [{ check: 'ACME account', detail: /accountKey is not an unencrypted PEM/, fix: /openssl/ }])
})

/** One certificate serves, and another is being validated. */
async function midway(t) {
  const context = await acmeWorld(t)
  await context.issue(WEB)
  await context.world.apply(acmeCertificate('next', 'next.example.com'))
  t.equal(context.challenges().length, 1)
  return context
}

t.test('drain leaves the Secrets, and with --delete removes everything', async (t) => {
  const { admin, secrets, challenges, types } = await midway(t)
  await admin.agree('drain')
  t.strictSame(await secrets(), ['next-acme-key', 'web'])
  await admin.agree('drain', { delete: true })
  t.strictSame([await secrets(), challenges(), await types()], [[], [], []])
})

t.test('decommission removes the challenge records of a cluster that is gone', async (t) => {
  const { world, admin, challenges, types } = await midway(t)
  await world.reconfigure({ sections: { ...world.options.sections, server: await deadServer(t) } })
  await admin.agree('decommission', { assumeGone: true })
  t.strictSame([challenges(), await types()], [[], []])
})

t.test('the rights to Secrets and to TXT records come only with acme', async (t) => {
  const acm = { region: 'us-east-1' }
  const onSecrets = (certificates) =>
    rightsFor(modulesFor(sectionsOf({ certificates })), 'gatehouse-system').cluster.filter(({ resources }) =>
      resources.includes('secrets'),
    )
  t.strictSame(onSecrets({ acm }), [])
  t.fits(onSecrets({ acme: ACME }), [{ verbs: ['get', 'create', 'patch', 'delete'] }])

  const changeable = (sections, access = 'write') =>
    awsPermissionsFor([sectionsOf(sections)], access)
      .filter(({ actions }) => actions.includes('ChangeResourceRecordSets'))
      .flatMap(({ condition }) => Object.values(condition['ForAllValues:StringEquals']).flat())
  const cloudflare = { accountId: 'account', tunnelName: 'prod', apiToken: 'token' }
  t.strictSame(changeable({ certificates: { acm } }), ['CNAME'])
  t.strictSame(changeable({ certificates: { acme: ACME } }), ['TXT'])
  t.strictSame(changeable({ certificates: { acme: ACME } }, 'read'), [])
  t.strictSame(changeable({ certificates: { acm, acme: ACME } }), ['CNAME', 'TXT'])
  t.strictSame(awsPermissionsFor([sectionsOf({ cloudflare, certificates: { acme: ACME } })], 'write'), [])
})

t.test(
  'every secret among the settings is known as one, so that doctor reads it and a deployment carries it',
  async (t) => {
    const [accountKey, hmacKey, certificateAuthority, apiToken] = ['A', 'B', 'C', 'D'].map((env) => ({ env }))
    const acme = {
      ...ACME,
      accountKey,
      certificateAuthority,
      externalAccount: { keyId: 'id', hmacKey },
      cloudflare: { accountId: 'id', apiToken },
    }
    const references = referencesIn({ clusters: { prod: sectionsOf({ certificates: { acme } }) } })
    t.strictSame(references.map(({ ref }) => ref.env).sort(), ['A', 'B', 'C', 'D'])
  },
)

t.test('mistakes in the settings are named', async (t) => {
  const cases = [
    [{ agreeToTerms: false }, /agreeToTerms: .*terms of service/],
    [{ agreeToTerms: undefined }, /agreeToTerms/],
    [{ domains: [] }, /domains: .*at least one/],
    [{ domains: ['*.example.com'] }, /domains.*such as example\.com/],
    [{ directory: 'http://example.com/dir' }, /directory: .*https/],
    [{ resolvers: ['dns.example.com'] }, /resolvers.*IP address/],
    [{ propagationDelay: 30 }, /propagationDelay: .*duration/],
    [{ route53: {}, cloudflare: { accountId: 'a', apiToken: 'b' } }, /not both/],
  ]
  for (const [change, message] of cases)
    t.throws(() => sectionsOf({ certificates: { acme: { ...ACME, ...change } } }), message)
  const { acme } = sectionsOf({
    certificates: { acme: { ...ACME, domains: ['Example.COM.'], resolvers: ['[::1]:53', '127.0.0.1'] } },
  }).certificates
  t.fits(acme, { domains: ['example.com'], propagationDelay: undefined })
})
