// A host behind a load balancer changes hands with no gap, whichever call fails.
import { HTTP_ROUTE } from '../../lib/routes/gateway-api/kinds.ts'
import { MINUTE, SECOND } from '../../lib/support/time.ts'
import { site } from '../dns/setup.js'
import { crashTest } from '../support/crash.js'
import t from '../support/tap.js'
import { bothServing } from './balancers.js'
import { insisting, SHOP } from './setup.js'

async function arrange(scope) {
  const context = await bothServing(scope, [site('shop')])
  return { ...context, gaps: context.watchForGaps() }
}

const outcome = async ({ blue, zones, leadsTo, holding, gaps }) => ({
  ...{ target: await leadsTo(), holder: (await holding()).holder, records: (await zones.all()).length, gaps },
  staysOnBlue: !!(await blue.get(HTTP_ROUTE, 'shop')),
})

const SCENARIOS = {
  'a move': { act: insisting({ hosts: SHOP, to: 'green' }), staysOnBlue: true },
  'a deletion on the holder': { act: ({ blue }) => blue.kubectl.delete(HTTP_ROUTE, 'shop'), staysOnBlue: false },
}

for (const [title, { act, staysOnBlue }] of Object.entries(SCENARIOS)) {
  t.test(title, async (t) => {
    const end = await crashTest(t, { arrange, act, outcome, recovery: 2 * (MINUTE + SECOND) })
    t.strictSame(end, { target: 'green', holder: 'green', records: 2, gaps: [], staysOnBlue })
  })
}
