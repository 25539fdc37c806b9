import { idOf, KEEP, type Records, type Resource, type Step, type View } from '../../contract/index.ts'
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
export async function upcomingFor({ children, released }: Assessment, { records, context }: View): Promise<Step[]> {
  if (!children) return []
  // A pass that an event started should not pay for a second rendering.
  const future = context.sweeping && (await released?.())
  return [
    ...afterRollout(children.resources, records),
    ...(future ? afterRelease(children.resources, future.resources, records) : []),
  ]
}
