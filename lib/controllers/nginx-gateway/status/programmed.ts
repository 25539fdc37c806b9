// Whether the pods serve the present configuration, and if not, why.
import { idOf, isTransient, type Problem, type Records, type ResourceRecord } from '../../../contract/index.ts'
import { addressFrom, OBJECT } from '../../../kube/object-driver.ts'
import { isTunnelHost } from '../../../providers/cloudflare/tunnel-driver.ts'
import type { Cause } from '../../../routes/gateway-api/conditions.ts'
import { addressesOfGateway, type GatewayAddress } from '../../../routes/gateway-api/exposure.ts'
import type { Gateway } from '../../../routes/gateway-api/gateway-schema.ts'
import { objectsIn } from '../../../routes/gateway-api/spec.ts'
import type { Verdict } from '../../../support/conditions.ts'
import type { Assessment } from '../assess.ts'
import type { Children } from '../children/index.ts'
import { gatewayProblem } from '../problems.ts'

/** A write that may succeed by itself is only `Pending`. One that was refused is a Problem. */
function childFailure(gateway: Gateway, { resources }: Children, records: Records): Problem | Cause | undefined {
  const record = resources.map((resource) => records.get(idOf(resource))).find((it) => it?.failure)
  if (!record?.failure) return undefined
  const { kind, name } = addressFrom(record.name)
  const message = `The ${kind.kind} ${name} cannot be written: ${record.failure.message}`
  return isTransient(record.failure) ? { reason: 'Pending', message } : gatewayProblem('ChildRefused', gateway, message)
}

export const serving = (children?: Children): string =>
  `The pods serve the configuration ${children?.progress?.version ?? children?.content ?? ''}`

export function refusalOf(gateway: Gateway, children: Children | undefined): Problem | undefined {
  const refusal = children?.progress?.refusal
  if (!refusal) return undefined
  const message = `nginx refuses the configuration, and keeps the last one that it took, if any. The pod ${refusal.pod} says: ${refusal.words}`
  return gatewayProblem('ConfigurationRefused', gateway, message)
}

/** Says which pods have yet to reload, if any have. */
export function awaitedReload({ progress }: Children, workload: ResourceRecord | undefined): string | undefined {
  if (!progress) return undefined
  const { version, ready, behind } = progress
  if (ready === 0) return workload?.outputs.available ? 'No pod is ready' : undefined
  const [first, ...others] = behind
  const who =
    others.length > 0 ? `The pods ${first ?? ''} and ${others.length} more have` : `The pod ${first ?? ''} has`
  return first && `${who} not yet reported the configuration ${version}`
}

/** Scaling makes a Deployment's status outdated for a moment, which is no reason to take back what was seen before. */
export function isServed(gateway: Gateway, children: Children, workload: ResourceRecord | undefined): boolean {
  if (workload?.outputs.content !== children.content) return false
  if (workload.readyAt !== undefined) return true
  const programmed = objectsIn(gateway.status?.conditions).find(({ type }) => type === 'Programmed')
  const wasServing = programmed?.status === 'True' || programmed?.reason === 'AddressNotAssigned'
  return wasServing && !workload.notes?.rollingOut && !!workload.outputs.available
}

/** Why the pods do not serve the present configuration. */
export function notServing(
  { gateway, children, obstacle, terminating }: Assessment,
  accepted: Verdict,
  records: Records,
): Cause | undefined {
  if (obstacle) return obstacle
  if (!children || !accepted.ok) return { reason: 'Invalid', message: accepted.message }
  if (terminating) return { reason: 'Pending', message: terminating }
  const failure = childFailure(gateway, children, records)
  const workload = records.get(children.workloadId)
  const trouble = failure ?? refusalOf(gateway, children)
  if (trouble) return trouble
  const message = isServed(gateway, children, workload)
    ? awaitedReload(children, workload)
    : rollout(children, workload)
  return message ? { reason: 'Pending', message } : undefined
}

function rollout({ progress }: Children, workload: ResourceRecord | undefined): string {
  const stall = workload?.outputs.stall
  const state = typeof stall === 'string' ? `The rollout has stalled (${stall})` : 'The pods are being rolled out'
  return progress?.crash ? `${state}. The pod ${progress.crash.pod} ended with: ${progress.crash.words}` : state
}

export function podProblems({ gateway, children }: Assessment, records: Records): Problem[] {
  const failure = children && childFailure(gateway, children, records)
  return [failure && 'code' in failure ? failure : undefined, refusalOf(gateway, children)].filter((it) => !!it)
}

/** Behind the tunnel a Gateway has the tunnel's address, which that controller writes into its status. */
export function addressesIn({ gateway, usesTunnel }: Assessment, records: Records): GatewayAddress[] {
  if (usesTunnel) return addressesOfGateway(gateway).filter(({ value }) => isTunnelHost(value))
  return records.ofType(OBJECT).flatMap(({ outputs }) => (outputs.addresses ?? []) as GatewayAddress[])
}
