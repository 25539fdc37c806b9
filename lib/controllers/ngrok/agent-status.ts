import { isTransient, type Problem, type Records, type Report, type Step } from '../../contract/index.ts'
import { DEPLOYMENT } from '../../kube/kinds.ts'
import { addressFrom, OBJECT } from '../../kube/object-driver.ts'
import { faultOf } from '../../providers/failures.ts'
import { AGENT_ENDPOINT } from '../../providers/ngrok/agent-endpoint-driver.ts'
import { agentWarnings } from './agent-config.ts'
import type { Trouble } from './agent-trouble.ts'
import type { Workload } from './agent-workload.ts'
import { bad, good, progressEvents, unmet, type ConditionValue } from './conditions.ts'
import type { AgentEndpoint } from './crds.ts'
import { endpointReport, withheld, type Inputs } from './endpoint.ts'
import { AGENT } from './kinds.ts'
import { ngrokProblem } from './problems.ts'

/** How far the present spec has got. With neither `problem` nor `workload`, it waits for its Domain. */
export interface Progress {
  problem?: Problem
  workload?: Workload
  available?: boolean
  trouble?: Trouble
}

/** While the agent moves to another namespace, the former one's record is held. */
export const onlineIn = (records: Records) => records.ofType(AGENT_ENDPOINT).find(({ deselected }) => !deselected)

/** The condition EndpointCreated, and the Problem that keeps it from being true if there is one. */
function outcomeOf(
  object: AgentEndpoint,
  progress: Progress,
  records: Records,
): { finding: ConditionValue; problem?: Problem } {
  const { problem, workload, available, trouble } = progress
  const pending = (message: string) => ({ finding: bad('Pending', message) })
  function failed(reason: string, message: string, transient?: boolean) {
    const failure = ngrokProblem('AgentFailed', object, message, { transient })
    return { finding: unmet(reason, failure), problem: failure }
  }

  if (problem) return { finding: bad('ConfigurationError', withheld(problem)), problem }
  if (!workload) return pending('Waiting for the Domain to be reserved')
  const agent = `the Deployment ${workload.namespace}/${workload.name}`
  const [unwritten] = records.ofType(OBJECT).flatMap((record) => (record.state !== 'purging' && faultOf(record)) || [])
  if (unwritten)
    return failed('ConfigurationError', `The agent cannot be deployed: ${unwritten.message}`, isTransient(unwritten))

  const online = onlineIn(records)
  const { entry, url } = online?.outputs ?? {}
  if (available && url && entry === workload.config.entry)
    return { finding: good('EndpointCreated', `Served by ${agent}`) }
  if (trouble)
    return failed('NgrokAPIError', trouble.code ? trouble.message : `The agent is not running: ${trouble.message}`)
  if (!available) return pending(`Waiting for the pod of ${agent}`)
  const fault = faultOf(online)
  return fault
    ? failed('NgrokAPIError', fault.message, isTransient(fault))
    : pending('Waiting for ngrok to list the endpoint')
}

/** As with the operator, an AgentEndpoint is only ever said to be updated, and never to be created. */
const rollouts = (steps: Step[]): Step[] =>
  steps
    .filter(({ type, name }) => type === OBJECT && addressFrom(name).kind.kind === DEPLOYMENT.kind)
    .map((step) => ({ ...step, action: 'update' }))

export function agentReporter(object: AgentEndpoint, inputs: Inputs, progress: Progress, now: number) {
  return (records: Records, steps: Step[]): Report[] => {
    const { finding, problem } = outcomeOf(object, progress, records)
    const code = finding.ok ? undefined : progress.trouble?.code
    const publication = { condition: 'EndpointCreated', active: 'EndpointActive', finding, code } as const
    const { status, problems } = endpointReport(object, inputs, publication, now)
    const { entry, url } = onlineIn(records)?.outputs ?? {}
    return [
      {
        kind: AGENT,
        object,
        status: { ...status, trafficPolicy: inputs.policy.source, assignedURL: entry && (url ?? null) },
        problems: [
          ...problems,
          ...(progress.workload ? agentWarnings(object) : []),
          ...(problem && !problems.includes(problem) ? [problem] : []),
        ],
        events: progressEvents(rollouts(steps), AGENT.kind),
      },
    ]
  }
}
