// A host behind a load balancer changes hands with no gap, whichever call fails.
import { HTTP_ROUTE } from '../../lib/routes/gateway-api/kinds.ts'
import { MINUTE, SECOND } from '../../lib/support/time.ts'
import { site } from '../dns/setup.js'
import { crashTest } from '../support/crash.js'
import t from '../support/tap.js'
import { bothServing } from './balancers.js'
import { insisting, SHOP } from './setup.js'

const arrange = async (scope) => ({ ...(await bothServing(scope, [site('shop')])), gaps: [] })

async function afterCloudCall({ leadsTo, serves, gaps }, { name }) {
  if (!(await serves(await leadsTo()))) gaps.push(name)
}

async function always({ leadsTo, serves }) {
  if (!(await serves(await leadsTo()))) throw new Error(`${SHOP} is not served`)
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
  if (!new RegExp(process.env.SOAK_SCENARIOS ?? '').test(title)) continue
  t.test(title, async (t) => {
    const end = await crashTest(t, { arrange, act, afterCloudCall, always, outcome, recovery: 2 * (MINUTE + SECOND) })
    t.strictSame(end, { target: 'green', holder: 'green', records: 2, gaps: [], staysOnBlue })
  })
}
