import {
  isTransient,
  placeOf,
  type KubeObject,
  type Problem,
  type Records,
  type Report,
  type ResourceRecord,
  type Step,
} from '../../contract/index.ts'
import { addressFrom, OBJECT } from '../../kube/object-driver.ts'
import { normal } from '../../support/conditions.ts'
import type { Assessment } from './assess.ts'
import { CERTIFICATE } from './certificate.ts'
import { NGINX_INGRESS_CONTROLLER } from './kinds.ts'
import { instanceProblem } from './problems.ts'

function failureProblem(object: KubeObject, { type, name, failure }: ResourceRecord): Problem[] {
  if (!failure) return []
  const what = type === OBJECT ? `${addressFrom(name).kind.kind} ${addressFrom(name).name}` : `${type} ${name}`
  const code = failure.kind === 'conflict' ? 'Conflict' : 'ApplyFailed'
  return [instanceProblem(code, object, `${what}: ${failure.message}`, { transient: isTransient(failure) })]
}

/** `ids` are the resources that this one has or depends on. */
export function reportOn(assessment: Assessment, ids: string[], records: Records, steps: Step[]): Report {
  const { object, accepted, entitled, problems, incomplete } = assessment
  const own = ids.map((id) => records.get(id))
  const complete = !!accepted && own.every((record) => record?.state === 'active' && !record.failure)
  // A later edit that fails leaves the pods as they were, and so leaves the resource deployed.
  const stillDeployed = entitled && object.status?.deployed === true
  const renewed = steps.some(
    ({ type, name, action, error }) =>
      type === CERTIFICATE && name === placeOf(object.metadata) && action === 'update' && !error,
  )
  return {
    kind: NGINX_INGRESS_CONTROLLER,
    object,
    status: incomplete ? undefined : { deployed: complete || stillDeployed },
    problems: [...problems, ...own.flatMap((record) => (record ? failureProblem(object, record) : []))],
    events: renewed
      ? [normal('SecretUpdated', `The self-signed Secret ${placeOf(object.metadata)} was brought up to date`)]
      : [],
  }
}
