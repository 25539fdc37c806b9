import { INGRESS } from '../../lib/kube/kinds.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { crashTest } from '../support/crash.js'
import t from '../support/tap.js'
import { insisting, SHOP, shop, tunnelFleet, withStandby } from './setup.js'

const OLD = '203.0.113.1'

async function outcome({ cloudflare, leadsTo, gaps, holding }) {
  const { holder, settledAt, lock, replaced } = (await holding()) ?? {}
  const routes = ['blue', 'green'].filter((name) => cloudflare.rules(name).length > 1)
  const tags = cloudflare.records.filter(({ type }) => type === 'TXT').map(({ content }) => JSON.parse(content).tunnel)
  return {
    holder,
    leadsTo: leadsTo(),
    tags,
    routes,
    gaps: gaps(),
    open: !!lock || (!!holder && !settledAt),
    saved: !!replaced,
  }
}

const heldBy = (holder, more) => ({
  ...{ holder, leadsTo: holder, tags: [holder], routes: ['blue', 'green'], gaps: [], open: false, saved: false },
  ...more,
})

async function arriving(scope) {
  const context = await tunnelFleet(scope)
  context.zone.change({ posts: [{ type: 'A', name: SHOP, content: OLD }] })
  const gaps = context.watchForGaps([SHOP], [OLD])
  await context.blue.apply(shop())
  return { ...context, gaps }
}

const after = (arrange, query) => async (scope) => {
  const context = await arrange(scope)
  await context.order(query)
  return context
}

const REPLACE = { hosts: SHOP, to: 'blue', replaceRecord: true }
const SCENARIOS = {
  'a standby joins': {
    async arrange(scope) {
      const context = await tunnelFleet(scope)
      await context.blue.apply(shop())
      return { ...context, gaps: context.watchForGaps() }
    },
    act: ({ green }) => green.kubectl.apply(shop()),
    end: heldBy('blue'),
  },
  'a move': { arrange: withStandby, act: insisting({ hosts: SHOP, to: 'green' }), end: heldBy('green'), sampled: true },
  'a move back': {
    arrange: after(withStandby, { hosts: SHOP, to: 'green' }),
    act: insisting({ hosts: SHOP, to: 'blue' }),
    end: heldBy('blue'),
  },
  'a deletion on the holder': {
    arrange: withStandby,
    act: ({ world }) => world.kubectl.delete(INGRESS, 'shop').then(() => world.advance(15_000)),
    end: heldBy('green', { routes: ['green'] }),
    sampled: true,
  },
  'a failover': {
    async arrange(scope) {
      const context = await withStandby(scope, { config: { failover: { hosts: [SHOP], after: '2m' } } })
      context.cloudflare.disconnect('blue')
      await context.world.advance(2 * MINUTE)
      return context
    },
    act: ({ world }) => world.advance(30_000),
    recovery: 4 * MINUTE,
    end: heldBy('green'),
  },
  'an arrival': { arrange: arriving, act: insisting(REPLACE), end: heldBy('blue', { routes: ['blue'], saved: true }) },
  'a restore': {
    arrange: after(arriving, REPLACE),
    act: insisting({ hosts: SHOP, restoreRecord: true }),
    end: heldBy(undefined, { leadsTo: OLD, tags: [], routes: ['blue'] }),
  },
}

for (const [title, { end, ...scenario }] of Object.entries(SCENARIOS))
  t.test(title, async (t) => t.strictSame(await crashTest(t, { ...scenario, outcome }), end))
