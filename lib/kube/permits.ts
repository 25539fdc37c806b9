// A permit is a record and nothing more: it says that the settings allow what an object is using. When an edit of the
// settings drops it, the engine holds its removal, and the controller goes on allowing that use while the record lasts.
import {
  ABSENT,
  clusterType,
  placeOf,
  refTo,
  type Driver,
  type KubeObject,
  type Records,
  type Resource,
} from '../contract/index.ts'

const PERMIT = 'permit'

export const permitType = clusterType(PERMIT, 'workload', () => ({ label: PERMIT }))

/** For a resource that exists as long as its record does. */
export const asRecorded: Driver['observe'] = (items) =>
  Promise.resolve(
    items.map(({ record }) => (record?.origin ? { ownership: 'ours', matches: true, outputs: {} } : ABSENT)),
  )

export const permitDriver: Driver = {
  ...permitType,
  observe: asRecorded,
  apply: (operations) =>
    Promise.resolve(operations.map(({ action }) => (action === 'delete' ? 'gone' : { outputs: {} }))),
}

export const permit = (owner: KubeObject, use: string): Resource => ({
  type: PERMIT,
  name: `${placeOf(owner.metadata)}:${use}`,
  owner: refTo(owner),
  spec: {},
  removal: 'delete',
})

/** The permits on record, whether or not the settings still give them. */
export const permitsIn = (records: Records) =>
  records
    .ofType(PERMIT)
    .flatMap(({ name, owner }) => (owner ? [{ owner, use: name.slice(name.indexOf(':') + 1) }] : []))
