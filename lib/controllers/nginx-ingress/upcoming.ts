import { idOf, type Records, type Resource, type Step } from '../../contract/index.ts'
import { CONFIG_MAP } from '../../kube/kinds.ts'
import { later } from '../../support/upcoming.ts'
import type { Assessment } from './assess.ts'
import { configKeysType } from './children.ts'
import { permitFor } from './permits.ts'
import type { Shared } from './shared.ts'
import { GRANT_IDS, isBound, usersType } from './subjects.ts'

/** An account is bound only once it exists, and a list is written only once its object does. Pods wait for both. */
export function afterAccounts(
  parts: { assessment: Assessment; resources: Resource[] }[],
  lists: Resource[],
  { binding, scc }: Shared,
  records: Records,
): Step[] {
  const fresh = parts.map(({ assessment }) => assessment).filter(({ accepted, entitled }) => accepted && !entitled)
  const isNew = (resource: Resource) => !records.get(idOf(resource))?.specHash
  const unwritable = lists.filter((list) => isNew(list) && !(list.type === usersType.type ? scc : binding))
  const blocked = parts
    .flatMap(({ resources }) => resources)
    .filter((it) => unwritable.length > 0 && isNew(it) && it.needs?.some((id) => GRANT_IDS.includes(id)))
  const keys = parts
    .flatMap(({ assessment, resources }) => (assessment.own.has(CONFIG_MAP) ? [] : resources))
    .filter((it) => it.type === configKeysType.type && isNew(it))
  const unbound = fresh.some(({ object }) => !isBound(binding, object))
  return [
    ...[...unwritable, ...keys].map((list) => later('adopt', list, 'once its object exists')),
    ...lists
      .filter((list) => unbound && !unwritable.includes(list))
      .map((list) => later('update', list, 'once the ServiceAccount exists')),
    ...fresh
      .map(({ object }) => permitFor(object))
      .filter(isNew)
      .map((it) => later('create', it, 'once the ServiceAccount exists')),
    ...blocked.map((workload) => later('create', workload, 'once its pods have their rights')),
  ]
}
