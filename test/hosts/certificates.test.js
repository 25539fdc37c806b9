import { SERVICE } from '../../lib/kube/kinds.ts'
import { DAY, HOUR } from '../../lib/support/time.ts'
import { certificate, computeWorld, MCRT, naming } from '../certificates/setup.js'
import { endpoints, path, rule, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { toolsOf } from './tools.js'

const [SHOP, BLOG] = ['shop.example.com', 'blog.example.com']
const site = (name, names = name) => naming(name, names, { rules: [rule(`${name}.example.com`, path('/', name))] })
const published = (name) => [service(name), endpoints(name), certificate(name, [`${name}.example.com`]), site(name)]

async function issued(t) {
  const context = await computeWorld(t)
  await context.world.apply(service('web'), endpoints('web'), ...published('shop'), ...published('blog'))
  await context.provision()
  return { ...context, ...toolsOf(context.world) }
}

t.test("each link of a certificate's host", async (t) => {
  const { world, project, provision, jump, nameFor, breakEach, host } = await issued(t)
  const { kubectl } = world
  t.match((await host(SHOP)).chain.map(({ label }) => label).join(), /Certificate, expires in (89|90) days/)
  const reissued = async () => {
    await jump(HOUR)
    await jump(HOUR)
    await provision()
  }
  await breakEach(
    t,
    [SHOP, BLOG],
    [
      [
        'the Ingress names no such certificate',
        () => kubectl.apply(site('shop', 'shpo')),
        () => kubectl.apply(site('shop')),
        { code: 'MissingCertificate', object: 'Ingress/default/shop' },
      ],
      [
        'the Service is deleted',
        () => kubectl.delete(SERVICE, 'shop'),
        () => kubectl.apply(service('shop')),
        { code: 'BackendNotFound', object: 'Ingress/default/shop' },
      ],
      [
        'the certificate is deleted, and the quota is used up',
        () => {
          project.certificates.delete(nameFor(SHOP))
          project.quota = 1
        },
        async () => {
          project.quota = Infinity
          await reissued()
        },
        { stage: 'certificate', object: 'ManagedCertificate/default/shop', message: /Quota/ },
      ],
      [
        'it has expired',
        () => (project.certificates.get(nameFor(SHOP)).createdAt -= 91 * DAY),
        () => (project.certificates.get(nameFor(SHOP)).createdAt += 91 * DAY),
        { code: 'CertificateExpired' },
      ],
    ],
  )
})

t.test('a certificate that is not issued', async (t) => {
  const { world, project, provision, jump, nameFor, host, healths } = await issued(t)
  const NEW = 'new.example.com'

  await t.test('keeps only a new host waiting, for up to two hours', async (t) => {
    await world.apply(certificate('shop', [SHOP, NEW]))
    t.strictSame(await healths(), { [NEW]: 'waiting', [BLOG]: 'ready', [SHOP]: 'ready' })
    project.certificates.get(nameFor(SHOP, NEW)).domainStatus = { [SHOP]: 'ACTIVE', [NEW]: 'FAILED_NOT_VISIBLE' }
    await jump(HOUR)
    t.fits(await host(NEW), { health: 'waiting', cause: { message: /FailedNotVisible/ } })
    await jump(HOUR)
    t.fits(await host(NEW), { health: 'failing', cause: { code: 'CertificateNotIssued', fix: /DNS/ } })
    t.fits(await host(SHOP), { health: 'ready', outdated: { code: 'CertificateNotIssued' } })
    await provision()
    t.strictSame(await healths(), { [NEW]: 'ready', [BLOG]: 'ready', [SHOP]: 'ready' })
  })

  await t.test('for an invalid edit leaves the earlier one serving', async (t) => {
    await world.apply(certificate('blog', [BLOG, 'more.example.com', BLOG]))
    t.fits(await host(BLOG), { health: 'ready', outdated: { code: 'InvalidDomains' } })
    t.fits(await host('more.example.com'), { health: 'failing', cause: { code: 'InvalidDomains' } })
  })

  await t.test('and one whose object is gone', async (t) => {
    await world.delete(MCRT, 'blog')
    t.fits(await host(BLOG), { health: 'ready', outdated: { code: 'MissingCertificate', message: /stays attached/ } })
    await world.delete(MCRT, 'shop')
    t.fits(await host(NEW), { health: 'leaving' })
  })
})
