import { CreateTableCommand, waitUntilTableExists } from '@aws-sdk/client-dynamodb'
import { withClient, type TableLocation } from './connect.ts'
import { TABLE_SCHEMA } from './table.ts'

export const isMissingTable = (error: unknown): boolean =>
  error instanceof Error && error.name === 'ResourceNotFoundException'

/** Creates the table and waits until it can be used. */
export async function createTable(location: TableLocation): Promise<void> {
  const TableName = location.table
  await withClient(location, async (client) => {
    await client.send(new CreateTableCommand({ TableName, ...TABLE_SCHEMA })).catch((error: unknown) => {
      // Another process that started at the same time got there first.
      if (!(error instanceof Error && error.name === 'ResourceInUseException')) throw error
    })
    await waitUntilTableExists({ client, minDelay: 0.005, maxDelay: 2, maxWaitTime: 120 }, { TableName })
  })
}
