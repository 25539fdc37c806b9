import { DynamoDBClient } from '@aws-sdk/client-dynamodb'
import { awsTransport } from '../support/agents.ts'

export interface TableLocation {
  table: string
  region?: string
  endpoint?: string
  credentials?: { accessKeyId: string; secretAccessKey: string }
}

export function connect({ region, endpoint, credentials }: TableLocation): DynamoDBClient {
  return new DynamoDBClient({ ...awsTransport(region), endpoint, credentials, cacheMiddleware: true })
}

/** Connects for the length of `use`. */
export async function withClient<T>(location: TableLocation, use: (client: DynamoDBClient) => Promise<T>): Promise<T> {
  const client = connect(location)
  return use(client).finally(() => client.destroy())
}
