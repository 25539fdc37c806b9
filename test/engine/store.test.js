import { AbstractValueIterator } from 'abstract-level'
import { queryObjects } from 'node:v8'
import { connect } from '../../lib/state/connect.ts'
import { emptyStore } from '../../lib/state/embedded.ts'
import { Table } from '../../lib/state/table.ts'
import t from '../support/tap.js'

t.test('the embedded store keeps nothing of a query that has ended', async (t) => {
  const store = await emptyStore(t.testdir())
  const client = connect(store.location)
  const table = new Table(client, store.location.table, (_call, send) => send())
  await table.batch(['a', 'b', 'c'].map((sk) => ({ pk: 'p', sk })))
  const before = queryObjects(AbstractValueIterator)
  for (let i = 0; i < 50; i++) await table.query('p', { limit: i % 2 ? 1 : undefined })
  const kept = queryObjects(AbstractValueIterator) - before
  t.ok(kept < 10, `${kept} of 50 iterators are left`)
  client.destroy()
  await store.close()
})
