import { crashTest } from '../support/crash.js'
import { ALL_CHILDREN, controller, FINALIZER, ingressWorld, MAIN, NIC } from './setup.js'
import t from '../support/tap.js'

// CRDs outlive a world, so with them the first run would make other calls than the rest.
const main = (spec) => controller(MAIN, { enableCRDs: false, ...spec })

async function outcome({ world, children, subjects }) {
  const resources = (await world.kubectl.list(NIC)).map(({ metadata, status }) => [metadata.finalizers, status])
  return { children: await children(), subjects: await subjects(), resources }
}

async function running(scope) {
  const context = await ingressWorld(scope, { runners: [] })
  await context.world.kubectl.apply(main())
  return context
}

t.test('creating the first resource', async (t) => {
  const end = await crashTest(t, { arrange: ingressWorld, act: ({ world }) => world.kubectl.apply(main()), outcome })
  t.strictSame(end, { children: ALL_CHILDREN, subjects: [MAIN], resources: [[[FINALIZER], { deployed: true }]] })
})

t.test('changing its type and configuration', async (t) => {
  const end = await crashTest(t, {
    arrange: running,
    act: ({ world }) => world.kubectl.apply(main({ type: 'daemonset', configMapData: { keepalive: '8' } })),
    outcome,
    async always({ children, subjects }) {
      if ((await children()).length < 5 || (await subjects()).length === 0) throw new Error('Nothing is serving')
    },
  })
  t.strictSame(end.children, [...ALL_CHILDREN.slice(0, 4), 'DaemonSet'])
})

t.test('deleting it', async (t) => {
  const end = await crashTest(t, {
    arrange: running,
    sampled: true,
    act: ({ world }) => world.kubectl.delete(NIC, MAIN),
    outcome,
    async always({ world, subjects }) {
      if (!(await world.get(NIC, MAIN)) && (await subjects()).length > 0) throw new Error('The subject outlived it')
    },
  })
  t.strictSame(end, { children: [], subjects: [], resources: [] })
})
