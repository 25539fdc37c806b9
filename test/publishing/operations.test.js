// What an operator's commands do with a route that is published behind a login.
import { CLOUDFLARE_ACCESS } from '../../lib/routes/access.ts'
import { HTTP_ROUTE } from '../../lib/routes/gateway-api/kinds.ts'
import { lines } from '../operations/setup.js'
import t from '../support/tap.js'
import { access, demanding, publishingWorld, site, tunnelled, watchOver } from './setup.js'

const ADMIN = 'admin.example.com'
const MANIFESTS = [tunnelled(), demanding(site('admin', ADMIN)), access('login', 'HTTPRoute/admin')]

t.test('a plan names what will be published before the Gateway exists', async (t) => {
  const { world, tools } = await publishingWorld(t)
  await world.kubectl.apply(...MANIFESTS, demanding(site('untargeted', 'wiki.example.com')))
  const atCloudflare = async () =>
    lines(await tools.admin.get('plan'))
      .filter((line) => line.includes(' cloudflare-'))
      .sort()
  t.strictSame(await atCloudflare(), [
    'create cloudflare-access default/login',
    `create cloudflare-dns ${ADMIN}`,
    `create cloudflare-route ${ADMIN}`,
  ])
  await world.settle()
  t.strictSame(await atCloudflare(), [])
  const { items } = await tools.admin.get('explain', { subject: 'CloudflareAccess/default/login' })
  t.fits(items, [{ healthy: true, records: { 0: { type: 'cloudflare-access' } } }])
})

t.test('drain leaves it serving and frees its objects, and decommission removes the application last', async (t) => {
  const context = await publishingWorld(t)
  const { world, tools, hosts, dns, applications } = context
  const breaches = watchOver(context, [ADMIN])
  await world.apply(...MANIFESTS)
  const finalizers = async () =>
    [await world.get(HTTP_ROUTE, 'admin'), await world.get(CLOUDFLARE_ACCESS, 'login')].flatMap(
      ({ metadata }) => metadata.finalizers ?? [],
    )
  t.strictSame(await finalizers(), ['gatehouse.dev/cloudflare-tunnel', `${CLOUDFLARE_ACCESS.group}/access-cleanup`])
  t.fits(await tools.admin.agree('drain'), { finished: true })
  t.strictSame([await finalizers(), hosts(), applications().length], [[], [ADMIN], 1])
  t.fits(await tools.admin.agree('decommission', { assumeGone: true }), { finished: true })
  t.strictSame([hosts(), dns(), applications(), breaches()], [[], [], [], []])
})
