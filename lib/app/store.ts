import type { Config } from '../config/schema.ts'
import { messageOf, type Around } from '../contract/index.ts'
import { connect, type TableLocation } from '../state/connect.ts'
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

/** The table that the configuration names: real DynamoDB, or the embedded one. */
export async function openState(config: Config, around: Around = directly): Promise<Store> {
  const { table: name, region = config.aws.region, endpoint } = config.state
  const openedAt = Date.now()
  const embedded = name === undefined ? await openEmbedded(config) : undefined
  const location = embedded?.location ?? { table: name ?? '', region, endpoint }
  const client = connect(location)
  const table = new Table(client, location.table, around)
  return {
    state: stateIn(table, embedded?.sole ? openedAt : 0),
    table,
    location,
    joined: embedded?.sole === false,
    async close() {
      client.destroy()
      await embedded?.close()
    },
  }
}
