import { idOf, KEEP, type Records, type Resource, type Step } from '../../contract/index.ts'
import { afterRollout } from '../../kube/handover.ts'
import { same } from '../../support/hash.ts'
import { removalsOf, writesOf } from '../../support/upcoming.ts'
import type { Assessment } from './assess.ts'

const written = (resources: Resource[]) => resources.filter(({ spec }) => spec !== KEEP)

function afterRelease(present: Resource[], future: Resource[], records: Records): Step[] {
  const why = 'once DNS has left the route that is being deleted'
  const specs = new Map(present.map((child) => [idOf(child), child.spec]))
  const changed = written(future).filter((child) => !same(child.spec, specs.get(idOf(child))))
  const staying = new Set(written(future).map(idOf))
  const replaced = written(present).flatMap((child) =>
    staying.has(idOf(child)) ? [] : (records.get(idOf(child)) ?? []),
  )
  return [...writesOf(changed, records, why), ...removalsOf(replaced, 0, why)]
}

/** For a plan: what later passes will do to a Gateway's children. */
export function upcomingFor({ children, released }: Assessment, records: Records): Step[] {
  if (!children) return []
  return [
    ...afterRollout(children.resources, records),
    ...(released ? afterRelease(children.resources, released.resources, records) : []),
  ]
}
