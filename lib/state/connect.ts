import { DynamoDBClient } from '@aws-sdk/client-dynamodb'

export interface TableLocation {
  table: string
  region?: string
  endpoint?: string
  credentials?: { accessKeyId: string; secretAccessKey: string }
}

export function connect({ region, endpoint, credentials }: TableLocation): DynamoDBClient {
  return new DynamoDBClient({
    region,
    endpoint,
    credentials,
    cacheMiddleware: true,
    requestHandler: { connectionTimeout: 3000, requestTimeout: 8000, throwOnRequestTimeout: true },
  })
}
