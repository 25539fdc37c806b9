import type { z } from 'zod'
import { idOf, type KeyedRecord, type ResourceRecord } from '../../contract/index.ts'
import { purge, type Runtime, type TaskResult } from '../../engine/index.ts'
import { timestamp } from '../../support/time.ts'
import { clusterNames, targetsIn } from '../clusters.ts'
import { Refusal, type OperationContext } from '../context.ts'
import { changeFor, type Proposal } from '../proposal.ts'
import { oneCluster, word } from '../shapes.ts'

export const purgeQuery = oneCluster.extend({ name: word.describe('The name of a record, or type:name') })

const isSoftDeleted = ({ state }: ResourceRecord): boolean => state === 'soft-deleted'

async function requireActing(runtime: Runtime, { key }: KeyedRecord): Promise<void> {
  const { stopped } = await runtime.state.clusters.get(key.cluster)
  if (stopped)
    throw new Refusal('conflict', `${key.cluster} is ${stopped}, so nothing would be deleted. Resume it first`)
  const targets = targetsIn(runtime, key.cluster)
  const target = targets.find(({ name }) => name === key.controller)
  if (targets.length > 0 && !target)
    throw new Refusal('conflict', `The section ${key.controller} of ${key.cluster} is gone. Put it back first`)
  if (target?.mode === 'observe' || (await runtime.state.work.get(key))?.observing)
    throw new Refusal('conflict', `${key.cluster}/${key.controller} only observes, so nothing would be deleted`)
}

export async function proposePurge(
  { runtime }: OperationContext,
  { cluster, name }: z.output<typeof purgeQuery>,
): Promise<Proposal> {
  await clusterNames(runtime, cluster)
  const { records } = await runtime.state.records.list(cluster)
  const named = records.filter((record) => record.name === name || idOf(record) === name)
  const [first] = named
  if (!first) throw new Refusal('unknown', `${cluster} has no record named ${name}`)
  const doomed = named.filter(isSoftDeleted)
  if (doomed.length === 0)
    throw new Refusal('conflict', `${name} is ${first.state}. Only a soft-deleted record can be purged`)
  for (const record of doomed) await requireActing(runtime, record)

  return {
    changes: doomed.map(({ key, type, name, owner, hosts, purgeAt = 0 }) =>
      changeFor(key, { action: 'delete', type, name, owner, hosts, why: `now, and not at ${timestamp(purgeAt)}` }),
    ),
    warnings: doomed.some(({ sharing }) => sharing) ? ['A shared resource stays while another key claims it'] : [],
    onlyStarts: true,
    async carryOut() {
      const parts: TaskResult[] = []
      // Two of them may belong to one key, and so need the same lease.
      for (const record of doomed) parts.push(await purge(runtime, record))
      return parts
    },
  }
}
