import { INGRESS } from '../../lib/kube/kinds.ts'
import { CLOUDFLARE_ACCESS } from '../../lib/routes/access.ts'
import { pair } from '../cloudflare/setup.js'
import { crashTest } from '../support/crash.js'
import { ingress, rule } from '../support/manifests.js'
import t from '../support/tap.js'
import { access, demanding, publishingWorld, site, tunnelled, watchOver } from './setup.js'

const [ADMIN, WIKI] = ['admin.example.com', 'wiki.example.com']
const admin = (host) => demanding(ingress('admin', [rule(host)]))

const worldWith =
  (...manifests) =>
  async (scope) => {
    const context = await publishingWorld(scope)
    const breaches = watchOver(context, [ADMIN, WIKI])
    await context.world.apply(...manifests)
    return { ...context, breaches }
  }

async function outcome({ world, hosts, dns, applications, breaches }) {
  const objects = await world.kubectl.list(CLOUDFLARE_ACCESS)
  return {
    ...{ hosts: hosts(), dns: dns(), breaches: breaches(), enforced: objects.map(({ status }) => status.hostnames) },
    applications: applications().map(({ destinations }) => destinations.map(({ uri }) => uri)),
  }
}

const published = (host) => ({
  hosts: [host],
  dns: pair(host),
  breaches: [],
  enforced: [[host]],
  applications: [[host]],
})
const GONE = { hosts: [], dns: [], breaches: [], applications: [] }
const protectedIngress = worldWith(admin(ADMIN), access('login', 'Ingress/admin'))

t.test('an HTTPRoute is published behind its login', async (t) => {
  const act = ({ world }) => world.kubectl.apply(demanding(site('admin', ADMIN)), access('login', 'HTTPRoute/admin'))
  t.strictSame(await crashTest(t, { arrange: worldWith(tunnelled()), act, outcome }), published(ADMIN))
})

t.test('a protected Ingress moves to another host', async (t) => {
  const act = ({ world }) => world.kubectl.apply(admin(WIKI))
  t.strictSame(await crashTest(t, { arrange: protectedIngress, act, outcome, sampled: true }), published(WIKI))
})

t.test('its CloudflareAccess is deleted', async (t) => {
  const act = ({ world }) => world.kubectl.delete(CLOUDFLARE_ACCESS, 'login')
  t.strictSame(await crashTest(t, { arrange: protectedIngress, act, outcome }), { ...GONE, enforced: [] })
})

t.test('it is deleted itself', async (t) => {
  const act = ({ world }) => world.kubectl.delete(INGRESS, 'admin')
  t.strictSame(await crashTest(t, { arrange: protectedIngress, act, outcome }), { ...GONE, enforced: [undefined] })
})
