import { CONFIG_MAP, DEPLOYMENT, SERVICE, SERVICE_ACCOUNT } from '../../lib/kube/kinds.ts'
import { GATEWAY } from '../../lib/routes/gateway-api/kinds.ts'
import { crashTest } from '../support/crash.js'
import { gateway, httpRoute, to } from './manifests.js'
import { gatewayWorld, summary } from './setup.js'
import t from '../support/tap.js'

// Without a backend, the configuration holds no cluster IP and so is the same in every run.
const shop = (path) => httpRoute('shop', [to(undefined, path)])

const holding =
  (...manifests) =>
  async (scope) => {
    const context = await gatewayWorld(scope, { nginx: false, services: [] })
    await context.world.kubectl.apply(...manifests)
    return context
  }

async function outcome({ world, parents }) {
  const objects = await Promise.all(
    [SERVICE_ACCOUNT, CONFIG_MAP, SERVICE, DEPLOYMENT].map((kind) => world.kubectl.list(kind, 'default')),
  )
  const edge = await world.get(GATEWAY, 'edge')
  return {
    children: objects.flat().flatMap(({ kind, metadata }) => (metadata.ownerReferences ? kind : [])),
    paths: objects[1].map(({ data }) => /\/(cart|till)/.exec(data['nginx.conf'])[0]),
    gateway: edge && summary(edge.status),
    route: (await parents('shop')).map(summary),
  }
}

/** Whatever happens, a pod that restarts finds its configuration. */
async function always({ world }) {
  const name = (await world.get(DEPLOYMENT, 'edge-nginx'))?.spec.template.spec.volumes[0].configMap.name
  if (name && !(await world.get(CONFIG_MAP, name))) throw new Error(`The Deployment mounts ${name}, which is missing`)
}

const CHILDREN = ['ServiceAccount', 'ConfigMap', 'Service', 'Deployment']

t.test('creating a Gateway', async (t) => {
  const act = ({ world }) => world.kubectl.apply(gateway())
  const end = await crashTest(t, { arrange: holding(shop('/cart')), act, outcome, always })
  t.strictSame([end.children, end.paths, end.route.length], [CHILDREN, ['/cart'], 1])
})

t.test('editing a route, which replaces the configuration', async (t) => {
  const act = ({ world }) => world.kubectl.apply(shop('/till'))
  const end = await crashTest(t, { arrange: holding(shop('/cart'), gateway()), act, outcome, always, sampled: true })
  t.strictSame([end.children, end.paths], [CHILDREN, ['/till']])
})

t.test('deleting a Gateway', async (t) => {
  const act = ({ world }) => world.kubectl.delete(GATEWAY, 'edge')
  const end = await crashTest(t, { arrange: holding(shop('/cart'), gateway()), act, outcome, always })
  t.strictSame([end.children, end.route], [[], []])
})
