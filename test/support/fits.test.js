import { isDeepStrictEqual } from 'node:util'
import t, { projected } from './tap.js'

const fits = (value, pattern) => isDeepStrictEqual(projected(value, pattern), pattern)

t.test('t.fits allows extra fields, and nothing else that t.match does', async (t) => {
  const cases = [
    [{ a: 1, b: 2 }, { a: 1 }, true],
    [{ a: [{ b: 'text', c: 1 }] }, { a: [{ b: /ex/, c: Number }] }, true],
    [{}, { a: undefined }, true],
    [{ a: 1 }, { a: undefined }, false],
    [{ errors: ['one'] }, { errors: [] }, false],
    [[1], [1, 2], false],
    ['ProvisioningFailed', 'Provisioning', false],
    [{ a: '1' }, { a: 1 }, false],
    [{}, { a: /undefined/ }, false],
    [{}, { a: String }, false],
    [undefined, {}, false],
  ]
  for (const [value, pattern, expected] of cases)
    t.equal(fits(value, pattern), expected, JSON.stringify([value, pattern]))
})
