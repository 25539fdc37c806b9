import {
  ABSENT,
  cloudType,
  type Context,
  type Driver,
  type Item,
  type Observation,
  type Observed,
  type Typed,
} from '../../contract/index.ts'
import { pollInterval } from '../../support/backoff.ts'
import { eachAlone } from '../../support/batches.ts'
import { MINUTE } from '../../support/time.ts'
import type { NgrokApi } from './api.ts'
import { WHILE_WAITING } from './collection.ts'
import type { Endpoint } from './replies.ts'

export const AGENT_ENDPOINT: Typed<AgentEndpointOutputs> = 'ngrok-agent-endpoint'
export const agentEndpointType = cloudType(AGENT_ENDPOINT, 'route', 'Agent endpoint')

export interface AgentEndpointSpec {
  /** Its name in the agent's configuration. The URL would also match an earlier pod's member of the pool. */
  entry: string
  /** Since when the pod has been available. A pod that comes back may have been given another address. */
  since: number
}

export type AgentEndpointOutputs = { entry?: string; id?: string; url?: string }

/** An endpoint that an agent holds open. Only the agent can make or remove it, so this driver just looks for it. */
export function agentEndpointDriver({ account, endpoints }: NgrokApi): Driver<AgentEndpointSpec, AgentEndpointOutputs> {
  async function look(
    { entry, since }: AgentEndpointSpec,
    context: Context,
    staleFor: number,
    id?: string,
  ): Promise<Observed<AgentEndpointOutputs>> {
    const matches = ({ name, type }: Endpoint) => name === entry && type !== 'cloud'
    const [listed] = await endpoints.search(context, { matches, narrow: ['name', entry], single: true, staleFor })
    const live = listed ?? (id ? await endpoints.get(context, id, matches) : undefined)
    if (live) return { outputs: { entry, id: live.id, url: live.url } }
    return { outputs: { entry }, ready: false, recheckIn: pollInterval(since, context.now(), MINUTE) }
  }

  async function observe(
    { spec, record, changed }: Item<AgentEndpointSpec, AgentEndpointOutputs>,
    context: Context,
  ): Promise<Observation<AgentEndpointOutputs>> {
    if (!spec || !record?.outputs.entry) return ABSENT
    const doubted = record.readyAt !== undefined && !changed
    const id = record.outputs.entry === spec.entry ? record.outputs.id : undefined
    return { ...(await look(spec, context, doubted ? 0 : WHILE_WAITING, id)), ownership: 'ours', matches: true }
  }

  return {
    ...agentEndpointType,
    account,
    observe: (items, context) => eachAlone(items, (item) => observe(item, context)),
    apply: (operations, context) =>
      eachAlone(operations, async (operation) =>
        operation.action === 'delete' ? 'gone' : look(operation.spec, context, WHILE_WAITING),
      ),
  }
}
