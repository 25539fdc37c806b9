// Copies the table that a configuration names into a backup, and back.
import { createReadStream } from 'node:fs'
import { open, rm } from 'node:fs/promises'
import { createInterface } from 'node:readline'
import { pipeline } from 'node:stream/promises'
import type { Config } from '../config/schema.ts'
import { messageOf } from '../contract/index.ts'
import { entryFrom } from '../history/entry.ts'
import { backupLines, readBackup, type Backup } from '../state/backup/file.ts'
import { restore } from '../state/backup/restore.ts'
import { UNFINISHED_RESTORE, type ClusterState } from '../state/clusters.ts'
import { inParallel } from '../support/batches.ts'
import { ensureTable, isStoreMissing, openState, stateDirectory, type Store } from './store.ts'

/** In place of a file: standard output or input. */
const PIPE = '-'

export const storeName = (config: Config): string =>
  config.state.table ? `the table ${config.state.table}` : `the embedded store in ${stateDirectory(config)}`

async function withStore<T>(config: Config, use: (store: Store) => Promise<T>): Promise<T> {
  const store = await openState(config)
  try {
    return await use(store)
  } finally {
    await store.close()
  }
}

/** It replaces no file, and leaves none behind when it fails. */
async function writeNew(path: string, lines: AsyncIterable<string>): Promise<void> {
  const file = await open(path, 'wx', 0o600)
  try {
    for await (const line of lines) await file.appendFile(line)
    await file.sync()
  } catch (error) {
    await rm(path, { force: true })
    throw error
  } finally {
    await file.close()
  }
}

/** Returns the number of items. */
export async function backUp(config: Config, path: string): Promise<number> {
  let count = 0
  async function* items({ table, state }: Store) {
    async function requireWhole() {
      const torn = (await state.clusters.list()).find(({ restoring }) => restoring)
      if (torn) throw new Error(UNFINISHED_RESTORE)
    }
    await requireWhole()
    for await (const item of table.scan()) yield (count++, item)
    await requireWhole()
  }
  try {
    // Opening it would make it, and a backup of nothing would hide the wrong path.
    if (await isStoreMissing(config)) throw new Error('it does not exist')
    await withStore(config, (store) => {
      const lines = backupLines(items(store), new Date())
      return path === PIPE ? pipeline(lines, process.stdout, { end: false }) : writeNew(path, lines)
    })
  } catch (cause) {
    throw new Error(`No backup was made of ${storeName(config)}: ${messageOf(cause)}`, { cause })
  }
  return count
}

export function loadBackup(path: string): Promise<Backup> {
  const input = path === PIPE ? process.stdin : createReadStream(path)
  return readBackup(createInterface({ input })).catch((cause: unknown) => {
    const name = path === PIPE ? 'Standard input' : path
    throw new Error(`${name} cannot be restored, and nothing was changed: ${messageOf(cause)}`, { cause })
  })
}

/** Returns the clusters, which are all stopped. */
export function restoreInto(config: Config, { items, takenAt }: Backup, user: string): Promise<ClusterState[]> {
  return withStore(config, async (store) => {
    await ensureTable(store)
    const clusters = await restore(store, items, Object.keys(config.clusters))
    const entry = { at: Date.now(), kind: 'restore', summary: `Restored the backup of ${takenAt}`, user } as const
    await inParallel(clusters, ({ name }) =>
      store.state.history.append(entryFrom({ ...entry, cluster: name }, String), config.history),
    )
    return clusters
  }).catch((cause: unknown) => {
    throw new Error(`The restore into ${storeName(config)} did not finish, so run it again: ${messageOf(cause)}`, {
      cause,
    })
  })
}
