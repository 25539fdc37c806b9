import { keyPairProblem } from '../../lib/support/x509.ts'
import { DAY, MINUTE, SECOND } from '../../lib/support/time.ts'
import { MCRT } from '../certificates/setup.js'
import { crashTest } from '../support/crash.js'
import t from '../support/tap.js'
import { acmeCertificate, acmeWorld } from './setup.js'

const WEB = acmeCertificate('web', 'www.example.com')

const scenario = ({ issued = false, act, ...rest }) => ({
  async arrange(scope) {
    const context = await acmeWorld(scope, { settings: { propagationDelay: '0s' } })
    if (issued) await context.issue(WEB)
    return context
  },
  async act(context) {
    await act(context)
    await context.world.advance(20 * SECOND)
  },
  async always({ pairIn, world }) {
    const pair = await pairIn()
    if (pair ? keyPairProblem(pair.cert, pair.key) : issued && (await world.get(MCRT, 'web')))
      throw new Error('The Secret does not hold a certificate with its key')
  },
  outcome: async ({ authority, namesIn, secrets, challenges }) => ({
    certificates: authority.issued,
    names: await namesIn(),
    secrets: await secrets(),
    challenges: challenges(),
  }),
  recovery: 3 * MINUTE,
  ...rest,
})

const SERVING = { names: ['www.example.com'], secrets: ['web'], challenges: [] }

t.test('a crash at any step of an order costs no second certificate', async (t) => {
  const outcome = await crashTest(t, scenario({ sampled: true, act: ({ world }) => world.apply(WEB) }))
  t.strictSame(outcome, { ...SERVING, certificates: 1 })
})

t.test('nor does one during a renewal', async (t) => {
  const outcome = await crashTest(t, scenario({ issued: true, act: ({ jump }) => jump(62 * DAY) }))
  t.strictSame(outcome, { ...SERVING, certificates: 2 })
})

t.test('a revival', async (t) => {
  async function act({ world }) {
    await world.delete(MCRT, 'web')
    await world.apply(WEB)
  }
  t.strictSame(await crashTest(t, scenario({ issued: true, act })), { ...SERVING, certificates: 1 })
})

t.test('a deletion, and the purge a day later', async (t) => {
  async function act({ world }) {
    await world.delete(MCRT, 'web')
    await world.advance(DAY + MINUTE)
  }
  // A deletion that is noticed late has its whole grace period from then on.
  const outcome = await crashTest(t, scenario({ issued: true, act, recovery: DAY + MINUTE }))
  t.strictSame(outcome, { certificates: 1, names: undefined, secrets: [], challenges: [] })
})
