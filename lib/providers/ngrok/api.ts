import type { Account, SecretRef, Secrets } from '../../contract/index.ts'
import { MINUTE } from '../../support/time.ts'
import type { JsonApi } from '../http.ts'
import { Collection } from './collection.ts'
import { failureOf } from './errors.ts'
import {
  endpoint,
  reservedAddress,
  reservedDomain,
  type Endpoint,
  type ReservedAddress,
  type ReservedDomain,
} from './replies.ts'

export interface NgrokAccess {
  account: string
  apiKey: SecretRef
  baseUrl: string
  callsPerMinute: number
}

export interface NgrokApi {
  account: Account
  domains: Collection<ReservedDomain>
  addresses: Collection<ReservedAddress>
  endpoints: Collection<Endpoint>
}

export function ngrokApi({ account: name, apiKey, baseUrl, callsPerMinute }: NgrokAccess, secrets: Secrets): NgrokApi {
  const account = { id: `ngrok/${name}`, limit: { calls: callsPerMinute, perMs: MINUTE } }
  let key = ''
  async function headers() {
    key = await secrets.read(apiKey)
    return { authorization: `Bearer ${key}`, 'ngrok-version': '2' }
  }
  const http: JsonApi = { title: 'ngrok', account, baseUrl, headers, failure: (reply) => failureOf(reply, key) }
  return {
    account,
    domains: new Collection(http, 'reserved_domains', reservedDomain),
    addresses: new Collection(http, 'reserved_addrs', reservedAddress),
    endpoints: new Collection(http, 'endpoints', endpoint),
  }
}
