import type { V1ContainerStatus, V1Pod } from '@kubernetes/client-node'
import type { Reader } from '../../contract/index.ts'
import { DEPLOYMENT, POD } from '../../kube/kinds.ts'
import type { Deployment, Stored } from '../../kube/objects.ts'
import { errorText } from '../../providers/ngrok/errors.ts'
import { all } from '../../support/batches.ts'
import { isPlainObject } from '../../support/hash.ts'
import { oneLine } from '../../support/text.ts'
import { ENTRY_ANNOTATION, podSelector, type Workload } from './agent-workload.ts'

const CODE = /ERR_NGROK_\d+/g
const STARTING = ['ContainerCreating', 'PodInitializing']

/** Why an agent is not running. */
export interface Trouble {
  code?: string
  message: string
}

function loggedError(line: string): string | undefined {
  try {
    const fields: unknown = JSON.parse(line)
    return isPlainObject(fields) && typeof fields.err === 'string' ? fields.err : undefined
  } catch {
    return undefined
  }
}

/** The end of a log holds JSON lines, and then perhaps the same error again as text over several lines. */
export function troubleIn(log: string): Trouble {
  const code = log.match(CODE)?.at(-1)
  const lines = log.split('\n')
  const logged = lines.map(loggedError).findLast((error) => error?.includes(code ?? ''))
  const text = logged ?? lines.filter((line) => !line.startsWith('{')).join(' ')
  const words = oneLine(text.replace(CODE, '').replace(/\bERROR:/g, ''), 600)
  return { code, message: code ? errorText(code, words) : words }
}

function saidBy({ name, ready, state, lastState }: V1ContainerStatus): string[] {
  if (ready) return []
  const ended = state?.terminated ?? lastState?.terminated
  const { reason, message = '' } = state?.waiting ?? {}
  const stuck = reason && !STARTING.includes(reason) ? `${reason} ${message}` : undefined
  const said = ended?.message ?? stuck ?? (ended && `The container ${name} exited with ${ended.exitCode}`)
  return said ? [said] : []
}

/** ngrok lists only the endpoints that are online, so the cause of a failure has to come from the cluster. */
export async function agentTrouble(
  kube: Reader,
  { namespace, name, config }: Workload,
  redact: (text: string) => string,
): Promise<Trouble | undefined> {
  const [deployment, pods] = await all([
    kube.get<Deployment>(DEPLOYMENT, namespace, name),
    // Only an explanation is lost, which must not hold up the work.
    kube.list<Stored<V1Pod>>(POD, { namespace, labels: podSelector(name) }).catch(() => []),
  ])
  const current = pods.filter(({ metadata }) => metadata.annotations?.[ENTRY_ANNOTATION] === config.entry)
  const upToDate = deployment?.status?.observedGeneration === deployment?.metadata.generation
  const stalled = (upToDate ? (deployment?.status?.conditions ?? []) : []).filter(
    ({ type, status }) =>
      (type === 'ReplicaFailure' && status === 'True') || (type === 'Progressing' && status === 'False'),
  )
  const unscheduled = current
    .flatMap(({ status }) => status?.conditions ?? [])
    .filter(({ type, status }) => type === 'PodScheduled' && status === 'False')
  const troubles = [
    ...current.flatMap(({ status }) => status?.containerStatuses?.flatMap(saidBy) ?? []),
    ...[...unscheduled, ...stalled].flatMap(({ message }) => message ?? []),
  ].map((said) => troubleIn(redact(said)))
  return troubles.find(({ code }) => code) ?? troubles.find(({ message }) => message)
}
