import { DescribeTableCommand, ListTablesCommand } from '@aws-sdk/client-dynamodb'
import { AbstractValueIterator } from 'abstract-level'
import dynalite from 'dynalite'
import { Level } from 'level'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { mkdir, mkdtemp, readFile, rename, rm, writeFile } from 'node:fs/promises'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { withClient, type TableLocation } from './connect.ts'
import { createTable } from './create.ts'

const TABLE = 'gatehouse'

// dynalite ends a query's iterator by a method that it does not have. Left open, each would hold memory and files for good.
Object.assign(AbstractValueIterator.prototype, {
  return(this: AbstractValueIterator<unknown, unknown, unknown>) {
    return this.close()
  },
})

export interface EmbeddedStore {
  location: TableLocation
  /** False when another process holds the directory, and `location` is that process's server. */
  sole: boolean
  close(): Promise<void>
}

const locate = (endpoint: string, accessKeyId: string): TableLocation => ({
  table: TABLE,
  region: 'us-east-1',
  endpoint,
  credentials: { accessKeyId, secretAccessKey: 'unused' },
})

/** dynalite opens its files in the background, and loses the reason when it cannot. */
async function tryOpening(path: string): Promise<void> {
  const files = new Level(path)
  await files.open().catch((error: unknown) => {
    const { cause = error } = error as Error
    const isHeld = (cause as { code?: string }).code === 'LEVEL_LOCKED'
    throw isHeld ? new Error('another process has it open, and does not answer', { cause }) : cause
  })
  await files.close()
}

const closingOnFailure = (store: EmbeddedStore, step: Promise<unknown>): Promise<unknown> =>
  step.catch(async (error: unknown) => {
    await store.close()
    throw error
  })

async function serve(path?: string): Promise<EmbeddedStore> {
  if (path) await tryOpening(path)
  const server = dynalite({ path, createTableMs: 0 })
  const accessKeyId = randomUUID()
  // dynalite checks no signature, so without this any local user could rewrite the table.
  const [answer] = server.listeners('request')
  server.removeAllListeners('request').on('request', (request, response) => {
    if (request.headers.authorization?.includes(`=${accessKeyId}/`)) answer?.call(server, request, response)
    else response.writeHead(403).end()
    // dynalite throws when a caller goes away in the middle of its request.
    request.removeAllListeners('error')
  })
  server.keepAliveTimeout = 0
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const location = locate(`http://127.0.0.1:${(server.address() as AddressInfo).port}`, accessKeyId)
  const close = async () => {
    const closed = promisify(server.close.bind(server))()
    server.closeAllConnections()
    await closed
  }
  const store = { location, sole: true, close }
  // The directory is ours only when dynalite has its files open, which its first answer shows.
  await closingOnFailure(
    store,
    withClient(location, (client) => client.send(new ListTablesCommand())),
  )
  return store
}

/** A DynamoDB with an empty table: in memory, or at a path. */
export async function emptyStore(path?: string): Promise<EmbeddedStore> {
  const store = await serve(path)
  await closingOnFailure(store, createTable(store.location))
  return store
}

async function runningStore(file: string): Promise<EmbeddedStore | undefined> {
  try {
    const location = JSON.parse(await readFile(file, 'utf8')) as TableLocation
    await withClient(location, (client) => client.send(new DescribeTableCommand({ TableName: TABLE })))
    return { location, sole: false, close: () => Promise.resolve() }
  } catch {
    return undefined
  }
}

/** Opens the store in a directory, creating it if need be, or joins the process that has it open. */
export async function openStore(directory: string): Promise<EmbeddedStore> {
  const path = join(directory, 'table')
  const announcement = join(directory, 'server.json')
  const running = await runningStore(announcement)
  if (running) return running

  if (!existsSync(path)) {
    // A crash during creation would leave the table CREATING for good, so it is made aside and moved into place.
    await mkdir(directory, { recursive: true, mode: 0o700 })
    const draft = await mkdtemp(join(directory, 'new-'))
    try {
      await (await emptyStore(draft)).close()
      await rename(draft, path)
    } finally {
      await rm(draft, { recursive: true, force: true })
    }
  }
  const store = await serve(path)
  await closingOnFailure(store, writeFile(announcement, JSON.stringify(store.location), { mode: 0o600 }))
  const close = async () => {
    await rm(announcement, { force: true }).finally(() => store.close())
  }
  return { ...store, close }
}
