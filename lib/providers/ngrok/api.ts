import type { Account, SecretRef, Secrets } from '../../contract/index.ts'
import { MINUTE } from '../../support/time.ts'
import type { JsonApi } from '../http.ts'
import { Collection } from './collection.ts'
import { failureOf } from './errors.ts'

export interface NgrokAccess {
  account: string
  apiKey: SecretRef
  baseUrl: string
  callsPerMinute: number
}

export interface ReservedDomain {
  id: string
  domain: string
  description?: string
  metadata?: string
  resolves_to?: { value: string }[] | null
  cname_target?: string | null
  acme_challenge_cname_target?: string | null
  certificate?: { id: string } | null
  certificate_management_policy?: { authority?: string; private_key_type?: string } | null
  certificate_management_status?: {
    renews_at?: string | null
    provisioning_job?: {
      error_code?: string | null
      msg?: string
      started_at?: string
      retries_at?: string | null
    } | null
  } | null
}

/** A cloud endpoint, or one that an agent holds open. ngrok may leave out any field that is empty. */
export interface Endpoint {
  id: string
  type: string
  url: string
  name?: string
  description?: string
  metadata?: string
  bindings?: string[] | null
  pooling_enabled?: boolean
  traffic_policy?: string
}

export interface NgrokApi {
  account: Account
  domains: Collection<ReservedDomain>
  endpoints: Collection<Endpoint>
}

export function ngrokApi({ account: name, apiKey, baseUrl, callsPerMinute }: NgrokAccess, secrets: Secrets): NgrokApi {
  const account = { id: `ngrok/${name}`, limit: { calls: callsPerMinute, perMs: MINUTE } }
  const headers = async () => ({ authorization: `Bearer ${await secrets.read(apiKey)}`, 'ngrok-version': '2' })
  const http: JsonApi = { title: 'ngrok', account, baseUrl, headers, failure: failureOf }
  return { account, domains: new Collection(http, 'reserved_domains'), endpoints: new Collection(http, 'endpoints') }
}
