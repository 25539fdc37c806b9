// Steps for `DesiredState.upcoming`. A plan asks the controller last with its own steps done, so these never repeat one.
import {
  idOf,
  isLive,
  type Action,
  type Records,
  type Removal,
  type Resource,
  type ResourceRecord,
  type Step,
} from '../contract/index.ts'
import { digest } from './hash.ts'

type Named = Pick<Resource, 'type' | 'name' | 'owner'>

export const later = (action: Action, { type, name, owner }: Named, why: string): Step => ({
  action,
  type,
  name,
  owner,
  why,
})

/** What a pass will do to these resources once they are desired. */
export function writesOf(resources: Resource[], records: Records, why: string): Step[] {
  return resources.flatMap((resource) => {
    const record = records.get(idOf(resource))
    if (!record?.origin) return [later('create', resource, why)]
    return record.specHash === digest(resource.spec) ? [] : [later('update', resource, why)]
  })
}

export function removalAction(removal: Removal, softDeleteGrace: number): Action {
  if (removal === 'retain') return 'forget'
  return removal === 'soft' && softDeleteGrace > 0 ? 'soft-delete' : 'delete'
}

/** What a pass will do to these records once nothing asks for them. One that waits for approval is listed as held. */
export function removalsOf(records: ResourceRecord[], softDeleteGrace: number, why: string): Step[] {
  return records
    .filter((record) => record.origin && isLive(record) && !record.deselected)
    .map((record) => later(removalAction(record.removal, softDeleteGrace), record, why))
}
