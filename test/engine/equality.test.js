import fc from 'fast-check'
import { canonical, same } from '../../lib/support/hash.ts'
import t from '../support/tap.js'

t.test('two values are the same exactly when they hash alike', async (t) => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(undefined, null, 0, '', false),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom('a', 'b'), tie('value')),
    ),
  }))
  const agrees = fc.property(value, value, (a, b) => same(a, b) === (canonical(a) === canonical(b)))
  t.doesNotThrow(() => fc.assert(agrees, { seed: 1, numRuns: 50_000 }))
})
