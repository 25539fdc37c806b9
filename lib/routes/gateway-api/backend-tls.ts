import { Failure, placeOf, type Reader } from '../../contract/index.ts'
import type { ServiceBackend } from '../model.ts'
import { BACKEND_TLS_POLICY } from './kinds.ts'
import { fieldOf, objectsIn, type Unread } from './spec.ts'

/** Before Gateway API 1.4 the kind was served only as this. */
const OLDER = { ...BACKEND_TLS_POLICY, version: 'v1alpha3' }

interface TargetRef {
  group?: unknown
  kind?: unknown
  name?: unknown
  sectionName?: unknown
}

/** Returns the `namespace/name` of a BackendTLSPolicy that asks for TLS to this backend. */
export type TlsPolicies = (backend: ServiceBackend) => string | undefined

export const NO_POLICIES: TlsPolicies = () => undefined

async function listPolicies(kube: Reader): Promise<Unread[]> {
  try {
    for (const kind of [BACKEND_TLS_POLICY, OLDER]) if (await kube.serves(kind)) return await kube.list<Unread>(kind)
  } catch (error) {
    // A role that was cut down to the supported kinds must not stop every Gateway.
    if (!(error instanceof Failure && error.status === 403)) throw error
  }
  return []
}

export async function readTlsPolicies(kube: Reader): Promise<TlsPolicies> {
  const targets = (await listPolicies(kube)).flatMap((policy) =>
    objectsIn(fieldOf(policy, 'targetRefs') as TargetRef[])
      .filter(({ group, kind }) => !group && kind === 'Service')
      .map((ref) => ({ ...ref, policy: policy.metadata })),
  )
  return ({ service: { metadata }, port }) => {
    const target = targets.find(
      ({ policy, name, sectionName = port.name }) =>
        policy.namespace === metadata.namespace && name === metadata.name && sectionName === port.name,
    )
    return target && placeOf(target.policy)
  }
}
