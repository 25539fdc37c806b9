import { refName, type ObjectRef } from '../contract/index.ts'
import { sha256 } from '../support/hash.ts'

const ANY = '*'

/**
 * Stands for the announced deletion of an object or, without a name, of all of its kind in the namespace. There are
 * only 4,096 signs, so a work item stays small however many objects go.
 */
export const signOf = ({ name = ANY, ...place }: Omit<ObjectRef, 'name'> & { name?: string }): string =>
  sha256(refName({ ...place, name })).slice(0, 3)

export const wasAnnounced = (object: ObjectRef, deletions: Set<string>): boolean =>
  deletions.has(signOf(object)) || deletions.has(signOf({ ...object, name: ANY }))
