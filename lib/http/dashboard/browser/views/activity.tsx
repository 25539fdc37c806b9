import { Heading } from '../parts/basics.tsx'
import { HistoryTable } from '../parts/history.tsx'
import { Loaded } from '../parts/loaded.tsx'
import { Pager } from '../parts/table.tsx'
import { useReply } from '../reading.ts'
import { useScene } from '../scene.ts'

/** An entry carries its steps, and the page is read at every refresh. */
const ENTRIES_AT_ONCE = 25

export function Activity() {
  const { cluster, next } = useScene().place
  const history = useReply('history', { cluster, next, limit: ENTRIES_AT_ONCE })
  return (
    <>
      <Heading title="Activity">
        <span class="quiet">Every change, approval, pause and purge, newest first.</span>
      </Heading>
      <Loaded reply={history}>
        {(page) => (
          <>
            <HistoryTable entries={page.items} />
            <Pager next={page.next} />
          </>
        )}
      </Loaded>
    </>
  )
}
