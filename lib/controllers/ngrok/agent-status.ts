import type { KubeEvent, Records, Report, Step } from '../../contract/index.ts'
import { DEPLOYMENT } from '../../kube/kinds.ts'
import { addressFrom, OBJECT } from '../../kube/object-driver.ts'
import { faultOf } from '../../providers/failures.ts'
import { AGENT_ENDPOINT, type AgentEndpointOutputs } from '../../providers/ngrok/agent-endpoint-driver.ts'
import { warning } from '../../support/conditions.ts'
import type { Trouble } from './agent-trouble.ts'
import type { Workload } from './agent-workload.ts'
import type { AgentEndpoint } from './crds.ts'
import { endpointReport, withheld, type Inputs } from './endpoint.ts'
import { AGENT } from './kinds.ts'
import { bad, good, progressEvents, type Finding, type Misconfigured } from './verdicts.ts'

/** How far the present spec has got. With neither `problem` nor `workload`, it waits for its Domain. */
export interface Progress {
  problem?: Misconfigured
  workload?: Workload
  available?: boolean
  trouble?: Trouble
}

function outcomeOf({ problem, workload, available, trouble }: Progress, records: Records): Finding {
  if (problem) return bad('ConfigurationError', withheld(problem))
  if (!workload) return bad('Pending', 'Waiting for the Domain to be reserved')
  const agent = `the Deployment ${workload.namespace}/${workload.name}`
  const [unwritten] = records.ofType(OBJECT).flatMap((record) => (record.state !== 'purging' && faultOf(record)) || [])
  if (unwritten) return bad('ConfigurationError', `The agent cannot be deployed: ${unwritten.message}`)

  const [online] = records.ofType(AGENT_ENDPOINT)
  const { entry, url }: AgentEndpointOutputs = online?.outputs ?? {}
  if (available && url && entry === workload.config.entry) return good('EndpointCreated', `Served by ${agent}`)
  if (trouble)
    return bad('NgrokAPIError', trouble.code ? trouble.message : `The agent is not running: ${trouble.message}`)
  if (!available) return bad('Pending', `Waiting for the pod of ${agent}`)
  const fault = faultOf(online)
  return fault ? bad('NgrokAPIError', fault.message) : bad('Pending', 'Waiting for ngrok to list the endpoint')
}

function noticesOn({ problem, workload }: Progress, { reason, ok, message }: Finding): KubeEvent[] {
  if (problem) return [warning(problem.reason, problem.message)]
  const failed = !ok && reason !== 'Pending'
  return [...(workload?.config.notices ?? []), ...(failed ? [warning('UpdateError', message)] : [])]
}

/** As with the operator, an AgentEndpoint is only ever said to be updated, and never to be created. */
const rollouts = (steps: Step[]): Step[] =>
  steps
    .filter(({ type, name }) => type === OBJECT && addressFrom(name).kind.kind === DEPLOYMENT.kind)
    .map((step) => ({ ...step, action: 'update' }))

export function agentReporter(object: AgentEndpoint, inputs: Inputs, progress: Progress, now: number) {
  return (records: Records, steps: Step[]): Report[] => {
    const finding = outcomeOf(progress, records)
    const code = finding.ok ? undefined : progress.trouble?.code
    const publication = { condition: 'EndpointCreated', active: 'EndpointActive', finding, code } as const
    const { status, notices } = endpointReport(object, inputs, publication, now)
    const { entry, url }: AgentEndpointOutputs = records.ofType(AGENT_ENDPOINT)[0]?.outputs ?? {}
    return [
      {
        kind: AGENT,
        object,
        status: { ...status, trafficPolicy: inputs.policy.source, assignedURL: entry && (url ?? null) },
        notices: [...notices, ...noticesOn(progress, finding)],
        events: progressEvents(rollouts(steps), AGENT.kind),
      },
    ]
  }
}
