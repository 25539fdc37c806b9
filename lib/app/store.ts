import { stat } from 'node:fs/promises'
import { join } from 'node:path'
import type { Config } from '../config/schema.ts'
import { messageOf, type Around, type Log } from '../contract/index.ts'
import { connect, type TableLocation } from '../state/connect.ts'
import { createTable, isMissingTable } from '../state/create.ts'
import type { EmbeddedStore } from '../state/embedded.ts'
import { stateIn, type State } from '../state/index.ts'
import { Table } from '../state/table.ts'
import { directly } from './dispatcher.ts'
import { stackName } from './lambda/baked.ts'
import { secretsFor } from './secrets.ts'

export interface Store {
  state: State
  table: Table
  location: TableLocation
  /** The embedded store is held by another process, and this one has joined it. */
  joined: boolean
  close(): Promise<void>
}

export const stateDirectory = (config: Config): string => secretsFor(config).path(config.state.directory ?? 'data')

/** Without `state.table`, one file means the embedded store here and a DynamoDB table in a stack. */
export const notTheStacksTable = (config: Config): string =>
  `This works on the embedded store in ${stateDirectory(config)}, which a deployed stack does not see. ` +
  `To share a stack's table, set "state: { table: ${stackName(config)} }"`

async function openEmbedded(config: Config): Promise<EmbeddedStore> {
  const directory = stateDirectory(config)
  const { openStore } = await import('../state/embedded.ts')
  return openStore(directory).catch((cause: unknown) => {
    throw new Error(`The state directory ${directory} cannot be opened: ${messageOf(cause)}`, { cause })
  })
}

/** The configuration names an embedded store that has not been made yet. One that cannot be looked at is not missing. */
export async function isStoreMissing(config: Config): Promise<boolean> {
  if (config.state.table !== undefined) return false
  return stat(join(stateDirectory(config), 'table')).then(
    () => false,
    (error: unknown) => (error as NodeJS.ErrnoException).code === 'ENOENT',
  )
}

function storeAt(location: TableLocation, around: Around, embedded?: EmbeddedStore, soleSince?: number): Store {
  const client = connect(location)
  const table = new Table(client, location.table, around)
  return {
    state: stateIn(table, soleSince),
    table,
    location,
    joined: embedded?.sole === false,
    async close() {
      client.destroy()
      await embedded?.close()
    },
  }
}

/** The table that the configuration names: real DynamoDB, or the embedded one. */
export async function openState(config: Config, around: Around = directly): Promise<Store> {
  const { table, region = config.aws.region, endpoint } = config.state
  if (table !== undefined) return storeAt({ table, region, endpoint }, around)
  const openedAt = Date.now()
  const embedded = await openEmbedded(config)
  return storeAt(embedded.location, around, embedded, embedded.sole ? openedAt : 0)
}

/** Before the first `serve` there is no state directory. A command that only looks must not make one, and gets an empty table. */
export async function openStateToRead(config: Config): Promise<Store> {
  if (!(await isStoreMissing(config))) return openState(config)
  const inMemory = await (await import('../state/embedded.ts')).emptyStore()
  return storeAt(inMemory.location, directly, inMemory)
}

/** Creates the table if it does not exist. Rejects if it cannot be read for any other reason. */
export async function ensureTable({ state, location }: Store, log?: Log): Promise<void> {
  await state.clusters.list().catch((error: unknown) => {
    if (!isMissingTable(error)) throw error
    log?.warn({ table: location.table }, 'the table does not exist, and is being created')
    return createTable(location)
  })
}
