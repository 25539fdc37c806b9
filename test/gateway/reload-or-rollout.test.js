// Which of the two a Gateway gets, and that neither a rollout nor a change between them drops a request.
import { readFile } from 'node:fs/promises'
import { parse } from 'yaml'
import { keepAliveLoad } from '../../infra/sandbox/gateway/traffic.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { isGranted } from '../../lib/kube/access.ts'
import { CLUSTER_ROLE, CONFIG_MAP, DEPLOYMENT, ROLE, ROLE_BINDING, SECRET } from '../../lib/kube/kinds.ts'
import { ACCOUNT } from '../../lib/manifests/install.ts'
import { GATEWAY } from '../../lib/routes/gateway-api/kinds.ts'
import { adminOf } from '../operations/setup.js'
import t from '../support/tap.js'
import { httpRoute, to } from './manifests.js'
import { planned, planThenRun } from './operator.js'
import { edge, ACCEPTED, servingWorld, shop } from './reloading.js'
import { gatewayWorld, ROLLOUT, summary } from './setup.js'

const released = parse(await readFile(new URL('../fixtures/released-roles.yaml', import.meta.url), 'utf8'))
  .find(({ sections }) => Object.keys(sections).join() === 'nginxGateway')
  .roles.find(({ namespace }) => !namespace).rules

const containersOf = async (world) =>
  (await world.get(DEPLOYMENT, 'edge-nginx')).spec.template.spec.containers.map(({ name }) => name)

/** Gives Gatehouse these rules, and returns those that it had. */
async function grant(world, rules) {
  const before = await world.get(CLUSTER_ROLE, ACCOUNT)
  world.cluster.forgetInstallation()
  await world.kubectl.patch(CLUSTER_ROLE, ACCOUNT, { rules })
  const mayReload = () => isGranted(world.runtime.targets[0].api, { verb: 'list', group: '', resource: 'pods' })
  await until('the role to take effect', async () => (await mayReload()) === (rules !== released))
  return before.rules
}

/** Runs `action` under load, and checks that no request failed. */
async function underLoad(t, { world, door }, action) {
  await world.apply(httpRoute('all', [to('web')]))
  const stop = keepAliveLoad(door('edge', 80))
  t.teardown(stop)
  await action()
  const { sent, reused, failures } = await stop()
  t.strictSame(failures, [], `none of ${sent} requests fails`)
  t.ok(reused > sent / 2, `${reused} of them found a connection open`)
}

t.test('ten rollouts reset no keep-alive request', async (t) => {
  const context = await servingWorld(t, { settings: ROLLOUT })
  const pods = new Set()
  await underLoad(t, context, async () => {
    for (let edit = 0; edit < 10; edit++) {
      await context.world.apply(shop(edit % 2 ? 'web' : 'api'))
      pods.add(context.runner.pod('default/edge'))
    }
  })
  t.equal(pods.size, 10)
})

t.test('with the released RBAC pods are replaced, and doctor says what to apply', async (t) => {
  const { world, ask, status, names, isSilent } = await gatewayWorld(t)
  await grant(world, released)
  await world.apply(ACCEPTED, edge(), shop('web'))
  await world.apply(shop('api'))
  t.strictSame(
    [(await ask('/')).answer, summary(await status()).Programmed, await containersOf(world), await names(ROLE)],
    ['api', 'True/Programmed', ['nginx'], []],
  )
  // A change of rights sends no event, so the class's features follow at a resync.
  await world.resync()
  await isSilent(t)
  const { checks } = await adminOf(world).get('doctor')
  t.fits(
    checks.filter(({ detail }) => detail.includes('not allowed')),
    [{ result: 'warning', detail: /to reload a Gateway's nginx in place/, fix: /^gatehouse manifests/ }],
  )
})

t.test('a running Gateway follows its rights and the setting, and drops nothing', async (t) => {
  const context = await servingWorld(t)
  const { world, ask, status, names, isSilent } = context
  let edits = 0
  async function expectMode(title, containers, counts) {
    const backend = edits++ % 2 ? 'web' : 'api'
    const [steps, taken] = await planThenRun(world, shop(backend))
    t.strictSame(steps, taken, `${title}: the plan lists the steps`)
    const objects = await Promise.all([SECRET, CONFIG_MAP, ROLE, ROLE_BINDING].map((kind) => names(kind)))
    t.strictSame([await containersOf(world), objects.map(({ length }) => length)], [containers, counts], title)
    t.strictSame([(await ask('/')).answer, summary(await status()).Programmed], [backend, 'True/Programmed'])
    const failed = (await world.records()).filter(({ failure }) => failure)
    t.strictSame([await planned(world), failed], [[], []], 'nothing is held, and nothing fails')
    await world.resync()
    await isSilent(t)
  }

  await underLoad(t, context, async () => {
    const full = await grant(world, released)
    await expectMode('rights lost', ['nginx'], [0, 1, 1, 1])
    await grant(world, full)
    await expectMode('rights granted', ['nginx', 'follower'], [1, 1, 1, 1])
    await world.reconfigure({ sections: { nginxGateway: ROLLOUT } })
    await grant(world, full)
    await expectMode('updates: rollout', ['nginx'], [0, 1, 0, 0])
    await world.reconfigure({ sections: { nginxGateway: {} } })
    await expectMode('updates: reload', ['nginx', 'follower'], [1, 1, 1, 1])
  })

  await grant(world, released)
  await world.delete(GATEWAY, 'edge')
  t.strictSame(await world.records(), [], 'a Gateway can go without the rights to its Role')
})

t.test('a check of the rights that fails changes nothing', async (t) => {
  const { world, runner, pod, ask } = await servingWorld(t)
  world.intercept = (call, send) =>
    call.name.includes('selfsubjectaccessreviews') ? Promise.reject(new Error('no answer')) : send()
  t.strictSame((await world.counting(() => world.apply(shop('api')))).writes, [])
  t.match((await world.state.work.list('test')).find(({ key }) => key.name === 'default/edge').error, /no answer/)

  world.intercept = (_call, send) => send()
  await world.advance(60_000)
  t.strictSame([(await ask('/')).answer, runner.pod('default/edge') === pod], ['api', true])
})
