import { inARow } from '../../bench/serverless/network.ts'
import t from '../support/tap.js'

const trip = (system, name, start, end) => ({ system, name, start, end })

t.test('round trips in a row are those of the longest wait, and not the most that fit', async (t) => {
  const trips = [
    trip('provider', 'write', 70, 121),
    trip('table', 'lease', 0, 6),
    trip('provider', 'read', 8, 60),
    ...[10, 20, 30].map((start) => trip('table', 'beside the read', start, start + 6)),
    trip('cluster', 'beside both', 50, 72),
  ]
  t.strictSame(
    inARow(trips).map(({ name }) => name),
    ['lease', 'read', 'write'],
  )
  t.strictSame(inARow([]), [])
})
