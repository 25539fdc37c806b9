import { MINUTE } from '../../lib/support/time.ts'
import { crashTest } from '../support/crash.js'
import { certificate, computeWorld, MCRT, naming } from './setup.js'
import t from '../support/tap.js'

const web = certificate('web', ['a.example.com'])

/** Operations and provisioning take no time, which keeps the number of fault points down. */
const arranged = (config, prepare) => async (scope) => {
  const context = await computeWorld(scope, { config, settings: { overlap: '0s' } })
  context.compute.operationTime = 0
  await prepare(context)
  context.project.provisioningTime = 0
  return context
}

async function outcome({ world, project, attached, inserts }) {
  const domainsOf = (name) => project.certificates.get(name)?.domains.join()
  const { status } = (await world.get(MCRT, 'web')) ?? {}
  return {
    certificates: [...project.certificates.keys()].map(domainsOf),
    attached: (await attached()).map(domainsOf),
    status: status?.certificateStatus,
    requests: new Set(inserts().map(({ url }) => url)).size,
  }
}

const settled = (domain, requests) => ({ certificates: [domain], attached: [domain], status: 'Active', requests })

t.test('create', async (t) => {
  const arrange = arranged({}, ({ world }) => world.apply(naming('site', 'web')))
  const end = await crashTest(t, {
    arrange,
    act: ({ world }) => world.kubectl.apply(web),
    outcome,
    sampled: true,
  })
  t.strictSame(end, settled('a.example.com', 1))
})

t.test('edit: the Ingress ceases to name it', async (t) => {
  const arrange = arranged({}, ({ serving }) => serving())
  const end = await crashTest(t, {
    arrange,
    act: ({ world }) => world.kubectl.apply(naming('site', '')),
    outcome,
  })
  t.strictSame(end, { ...settled('a.example.com', 1), attached: [] })
})

t.test('replace, with an active certificate at every moment', async (t) => {
  const arrange = arranged({ softDeleteGrace: '0s' }, async (context) => {
    await context.serving()
    context.check = (names) => {
      if (!names.some((name) => context.project.certificates.get(name)?.status === 'ACTIVE'))
        throw new Error(`No active certificate among [${names}]`)
    }
  })
  const act = ({ world }) => world.kubectl.apply(certificate('web', ['b.example.com']))
  t.strictSame(await crashTest(t, { arrange, act, outcome }), settled('b.example.com', 2))
})

t.test('delete and revive', async (t) => {
  async function act({ world }) {
    await world.delete(MCRT, 'web')
    await world.kubectl.apply(web)
  }
  const arrange = arranged({}, ({ serving }) => serving())
  t.strictSame(await crashTest(t, { arrange, act, outcome }), settled('a.example.com', 1))
})

t.test('purge', async (t) => {
  const arrange = arranged({ softDeleteGrace: '1m' }, async ({ world, serving }) => {
    await serving()
    await world.delete(MCRT, 'web')
  })
  const end = await crashTest(t, { arrange, act: ({ world }) => world.advance(MINUTE), outcome })
  t.strictSame(end, { certificates: [], attached: [], status: undefined, requests: 1 })
})
