import { CONFIG_MAP, DEPLOYMENT, ROLE, ROLE_BINDING, SECRET, SERVICE, SERVICE_ACCOUNT } from '../../lib/kube/kinds.ts'
import { GATEWAY } from '../../lib/routes/gateway-api/kinds.ts'
import { crashTest } from '../support/crash.js'
import { gateway, httpRoute, to } from './manifests.js'
import { mounted, mountedConfig } from './mounted.js'
import { gatewayWorld, summary } from './setup.js'
import t from '../support/tap.js'

// Without a backend, the configuration holds no cluster IP and so is the same in every run.
const shop = (path) => httpRoute('shop', [to(undefined, path)])

const holding =
  (settings, ...manifests) =>
  async (scope) => {
    const context = await gatewayWorld(scope, { nginx: false, services: [], settings })
    await context.world.kubectl.apply(...manifests)
    return context
  }

const KINDS = [SERVICE_ACCOUNT, CONFIG_MAP, SECRET, ROLE, ROLE_BINDING, SERVICE, DEPLOYMENT]

async function outcome({ world, parents }) {
  const objects = await Promise.all(KINDS.map((kind) => world.kubectl.list(kind, 'default')))
  const edge = await world.get(GATEWAY, 'edge')
  return {
    children: objects.flat().flatMap(({ kind, metadata }) => (metadata.ownerReferences ? kind : [])),
    path: edge && /\/(cart|till)/.exec(await mountedConfig(world))[0],
    gateway: edge && summary(edge.status),
    route: (await parents('shop')).map(summary),
  }
}

/** Whatever happens, a pod that restarts finds its configuration. */
async function always({ world }) {
  if (await world.get(DEPLOYMENT, 'edge-nginx')) await mounted(world)
}

const CHILDREN = {
  reload: KINDS.map(({ kind }) => kind),
  rollout: ['ServiceAccount', 'ConfigMap', 'Service', 'Deployment'],
}

for (const [updates, other] of [
  ['reload', 'rollout'],
  ['rollout', 'reload'],
]) {
  const running = holding({ updates }, shop('/cart'), gateway())

  t.test(`${updates}: creating a Gateway`, async (t) => {
    const act = ({ world }) => world.kubectl.apply(gateway())
    const end = await crashTest(t, { arrange: holding({ updates }, shop('/cart')), act, outcome, always })
    t.strictSame([end.children, end.path, end.route.length], [CHILDREN[updates], '/cart', 1])
  })

  t.test(`${updates}: editing a route, which replaces the configuration`, async (t) => {
    const act = ({ world }) => world.kubectl.apply(shop('/till'))
    const end = await crashTest(t, { arrange: running, act, outcome, always, sampled: updates === 'reload' })
    t.strictSame([end.children, end.path], [CHILDREN[updates], '/till'])
  })

  t.test(`${updates}: changing to ${other}`, async (t) => {
    async function act({ world }) {
      await world.reconfigure({ sections: { nginxGateway: { updates: other } } })
      await world.kubectl.apply(shop('/till'))
    }
    const end = await crashTest(t, { arrange: running, act, outcome, always })
    // The manifests for `rollout` take the rights to these two away, so they stay until the Gateway goes.
    const isUsed = (kind) => other === 'reload' || !kind.startsWith('Role')
    t.strictSame([end.children.filter(isUsed), end.path], [CHILDREN[other], '/till'])
  })

  t.test(`${updates}: deleting a Gateway`, async (t) => {
    const act = ({ world }) => world.kubectl.delete(GATEWAY, 'edge')
    const end = await crashTest(t, { arrange: running, act, outcome, always })
    t.strictSame([end.children, end.route], [[], []])
  })
}
