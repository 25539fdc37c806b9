import { DescribeTableCommand } from '@aws-sdk/client-dynamodb'
import dynalite from 'dynalite'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { mkdir, mkdtemp, readFile, rename, rm, writeFile } from 'node:fs/promises'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { connect, type TableLocation } from './connect.ts'
import { createTable } from './create.ts'

const TABLE = 'gatehouse'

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

async function serve(path?: string): Promise<EmbeddedStore> {
  const server = dynalite({ path, createTableMs: 0 })
  const accessKeyId = randomUUID()
  // dynalite checks no signature, so without this any local user could rewrite the table.
  const [answer] = server.listeners('request')
  server.removeAllListeners('request').on('request', (request, response) => {
    if (request.headers.authorization?.includes(`=${accessKeyId}/`)) answer?.call(server, request, response)
    else response.writeHead(403).end()
  })
  server.keepAliveTimeout = 0
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const location = locate(`http://127.0.0.1:${(server.address() as AddressInfo).port}`, accessKeyId)
  const close = async () => {
    const closed = promisify(server.close.bind(server))()
    server.closeAllConnections()
    await closed
  }
  return { location, sole: true, close }
}

async function status(location: TableLocation): Promise<string | undefined> {
  const client = connect(location)
  try {
    return (await client.send(new DescribeTableCommand({ TableName: TABLE }))).Table?.TableStatus
  } finally {
    client.destroy()
  }
}

/** A DynamoDB with an empty table: in memory, or at a path. */
export async function emptyStore(path?: string): Promise<EmbeddedStore> {
  const store = await serve(path)
  await createTable(store.location)
  return store
}

async function runningStore(file: string): Promise<EmbeddedStore | undefined> {
  try {
    const location = JSON.parse(await readFile(file, 'utf8')) as TableLocation
    return (await status(location)) ? { location, sole: false, close: () => Promise.resolve() } : undefined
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
    await (await emptyStore(draft)).close()
    await rename(draft, path)
  }
  const store = await serve(path)
  await writeFile(announcement, JSON.stringify(store.location), { mode: 0o600 })
  const close = async () => {
    await rm(announcement, { force: true })
    await store.close()
  }
  return { ...store, close }
}
