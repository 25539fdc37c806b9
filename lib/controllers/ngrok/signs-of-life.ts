import { refName, type Context, type KeyedRecord } from '../../contract/index.ts'
import { AGENT_ENDPOINT, type AgentEndpointOutputs } from '../../providers/ngrok/agent-endpoint-driver.ts'
import type { NgrokApi } from '../../providers/ngrok/api.ts'
import type { Endpoint } from '../../providers/ngrok/replies.ts'
import { all } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { counted } from '../../support/text.ts'
import { AGENT } from './kinds.ts'
import { ENDPOINT_OBJECT } from './translation/endpoint-object-driver.ts'

/** How many endpoints are named, and how many are read by id before a listing without any is believed. */
const SAMPLE = 3

const uidOf = ({ name = '' }: Endpoint): string => name.replace(/-[^-]+$/, '')

/** An endpoint is online only while its agent runs. Its name begins with its object's UID, whichever version it serves. */
export async function signsOfLife(
  records: KeyedRecord[],
  context: Context,
  { endpoints }: NgrokApi,
): Promise<string[]> {
  const uids = new Set(records.flatMap(({ owner }) => (owner?.kind === AGENT.kind && owner.uid) || []))
  if (uids.size === 0) return []
  const isOurs = (endpoint: Endpoint) => endpoint.type !== 'cloud' && uids.has(uidOf(endpoint))
  let online = (await endpoints.all(context)).filter(isOurs)
  if (online.length === 0) {
    const ids = records.flatMap(
      ({ type, outputs }) => (type === AGENT_ENDPOINT && (outputs as AgentEndpointOutputs).id) || [],
    )
    const found = await all(ids.slice(0, SAMPLE).map((id) => endpoints.get(context, id, isOurs)))
    online = found.filter((endpoint) => endpoint !== undefined)
  }
  const sources = new Map(
    records.filter(({ type }) => type === ENDPOINT_OBJECT).map((it) => [it.outputs.uid, it.owner]),
  )
  const shown = (endpoint: Endpoint) => {
    const source = sources.get(uidOf(endpoint))
    return source ? `${endpoint.url} for ${refName(source)}` : endpoint.url
  }
  const urls = unique(online.map(shown)).sort()
  if (urls.length === 0) return []
  const named = [...urls.slice(0, SAMPLE), ...(urls.length > SAMPLE ? ['…'] : [])].join(', ')
  return [`its agents keep ${counted(urls.length, 'endpoint')} online at ngrok (${named})`]
}
