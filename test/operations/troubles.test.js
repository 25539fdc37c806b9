import { ConnectorRunner } from '../../infra/sandbox/simulators/cloudflare/connector.ts'
import { checkedStatus } from '../../lib/cli/inspect.ts'
import { statusView } from '../../lib/cli/views/status.ts'
import { INGRESS } from '../../lib/kube/kinds.ts'
import { HOUR, MINUTE } from '../../lib/support/time.ts'
import { annotated, cloudflareWorld } from '../cloudflare/setup.js'
import { scraped } from '../hosts/tools.js'
import { endpoints, ingress, path, rule } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { CLUSTER } from '../support/world.js'
import { adminOf, deadServer, numbered, site } from './setup.js'

async function start(t, options) {
  const before = ({ world, cloudflare }) => world.kubelet.runners.push(new ConnectorRunner(cloudflare, world.kubectl))
  const context = await cloudflareWorld(t, { runners: [], before, ...options })
  const { world } = context
  const admin = adminOf(world)
  await world.apply(endpoints('web'), site('shop'))
  const printed = async (cluster = CLUSTER) => statusView(await admin.get('status', { cluster })).join('\n')
  const check = async (name) => (await admin.get('doctor')).checks.find(({ check }) => check === name)

  /** The cluster has this trouble and no other, or none, in status, its exit code and the metrics. */
  async function expectTrouble(t, trouble, cluster = CLUSTER) {
    const status = await admin.get('status', { cluster })
    const [{ troubles }] = status.clusters
    t.fits(troubles, trouble ? [trouble] : [], 'status')
    t.equal(checkedStatus(status), trouble ? 2 : 0, 'status --check')
    for (const { message, fix } of troubles)
      t.fits(statusView(status).join('\n'), containing(`${message}\n    Fix: ${fix}`))
    const raised = Object.entries(await scraped(world, 'gatehouse_cluster_trouble', 'code', cluster))
    t.strictSame(
      raised.filter(([, value]) => value !== 0),
      trouble ? [[trouble.code, 1]] : [],
      'metrics',
    )
  }
  return { ...context, admin, printed, check, expectTrouble }
}

t.test('the headline counts hosts', async (t) => {
  const { world, printed, check } = await start(t)
  t.fits(await printed(), /^Hosts: 1 ready\n[^]*cloudflare +active /)

  await world.apply(
    ingress('shop', [rule('shop.example.com')], { annotations: annotated({ 'connect-timeout': 'soon' }) }),
  )
  t.fits(await printed(), /^Hosts: 1 ready \(1 out of date\)\n/)
  t.fits(await check('hosts'), { result: 'warning', detail: /earlier version/ })
  t.equal(await scraped(world, 'gatehouse_outdated_hosts'), 1)

  await world.apply(site('shop'), ingress('typo', [rule('blog.exmaple.com')]))
  await world.resync()
  t.fits(
    await printed(),
    /^Hosts: 1 failing, 1 ready\n[^]*cloudflare +active, with errors /,
    'the controller is not failing',
  )
  t.fits(await printed(), /✗ blog.exmaple.com \(Ingress\/default\/typo\): .*zone.*\n +Fix: \w/)

  await world.apply(...numbered(11, (name) => site(name, path('/', 'missing'))))
  t.fits(await printed(), containing('and 2 more: gatehouse hosts --cluster test --health failing'))
  t.fits(await check('hosts'), { result: 'failed', detail: /^12 are failing, such as blog/ })

  const { table } = await world.counting(() => world.admin('GET', '/metrics'))
  t.strictSame(
    table.filter((call) => /record| hosts$/.test(call)),
    [],
    'a scrape reads no record, and no host twice',
  )
})

t.test('a cluster that is cut off is shown as that, at the first pass that notices', async (t) => {
  const { world, admin, section, printed, expectTrouble } = await start(t)
  const edit = (n) => world.patch(INGRESS, 'shop', { metadata: { labels: { edit: `n${n}` } } })
  const reachWith = (more) => world.reconfigure({ sections: { cloudflare: section, ...more } })
  const recover = async (t) => {
    await reachWith({})
    await world.advance(MINUTE)
    await world.resync()
    await expectTrouble(t, undefined)
  }

  await t.test('it was rebuilt', async (t) => {
    await world.state.clusters.update(CLUSTER, { identity: 'an-earlier-one' })
    await edit(1)
    await expectTrouble(t, { code: 'ClusterChanged', message: /not an-earlier-one/, fix: /gatehouse rebind test/ })
    t.fits(await printed(), /cloudflare +another cluster /)
    t.fits((await admin.status()).attention, [/not the cluster it was/], 'its keys are not blamed')
    await admin.agree('rebind')
    await world.settle()
    await expectTrouble(t, undefined)
  })

  await t.test('it does not answer', async (t) => {
    await reachWith({ server: await deadServer(t) })
    await edit(2)
    await expectTrouble(t, { code: 'ClusterUnreachable' })
    t.fits(await printed(), /^Hosts: 1 ready \(1 not verified\)\n[^]*cloudflare +unreachable /)
    t.equal(await scraped(world, 'gatehouse_unverified_hosts'), 1)
    await recover(t)
  })

  await t.test('it refuses the credential', async (t) => {
    await reachWith({ token: 'an-expired-token' })
    await edit(3)
    await expectTrouble(t, { code: 'ClusterRefuses', message: /Unauthorized/ })
    const { table } = await world.counting(() => world.resync())
    t.notOk(table.includes('UpdateItem clusters'), 'which is written once')
    await recover(t)
  })
})

t.test('what has never run, or has stopped', async (t) => {
  const clusters = { edge: { outbound: true, nginxIngress: {} } }
  const { world, admin, printed, expectTrouble } = await start(t, { resync: false, config: { clusters } })
  await expectTrouble(t, { code: 'NeverConnected', fix: /serve --cluster edge/ }, 'edge')
  t.fits(await printed('edge'), /edge +nginxIngress +never connected/)

  await expectTrouble(t, { code: 'NeverResynced' })
  t.fits(await printed(), /cloudflare +never resynced /)
  await admin.post('resync', { cluster: CLUSTER })
  await expectTrouble(t, undefined)
  await world.advance(HOUR)
  await expectTrouble(t, { code: 'ResyncOverdue' })
  t.fits(await printed(), /cloudflare +overdue /)
})

t.test('a trigger that has gone quiet', async (t) => {
  const { world, zone, section, check, expectTrouble } = await start(t)
  const nextResync = async () => {
    await world.advance(5 * MINUTE)
    await world.resync()
  }
  await nextResync()

  await t.test('is not to blame for drift, even beside an edit that it announced', async (t) => {
    zone.records.clear()
    await nextResync()
    await expectTrouble(t, undefined)
    await world.apply(site('shop', path('/cart')))
    zone.records.clear()
    await nextResync()
    await expectTrouble(t, undefined)
  })

  await t.test('nor for an edit of the configuration', async (t) => {
    await world.reconfigure({ sections: { cloudflare: { ...section, connector: { replicas: 2 } } } })
    await nextResync()
    await expectTrouble(t, undefined)
  })

  const unannounced = {
    'an object is made': () => world.apply(site('blog')),
    'one is edited': () => world.apply(site('blog', path('/new'))),
    'one is deleted': () => world.delete(INGRESS, 'blog'),
  }
  for (const [title, change] of Object.entries(unannounced))
    await t.test(`shows when ${title} with no event, and until the next event`, async (t) => {
      await nextResync()
      world.dropEvents = true
      await change()
      await nextResync()
      await expectTrouble(t, { code: 'TriggerQuiet', fix: /\/hooks\/test\// })
      await nextResync()
      t.fits(await check('events'), { result: 'warning', detail: /gone quiet/ })
      world.dropEvents = false
      await world.patch(INGRESS, 'shop', { metadata: { labels: { at: `t${world.clock.now()}` } } })
      await world.advance(MINUTE)
      await nextResync()
      await expectTrouble(t, undefined)
    })
})
