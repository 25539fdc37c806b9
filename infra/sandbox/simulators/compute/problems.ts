import type { compute_v1 } from '@googleapis/compute/build/v1.js'
import { Refusal } from '../simulator.ts'

/** Each failure as an immediate error, and as an operation's. */
const FORMS = {
  notFound: { status: 404, code: 'RESOURCE_NOT_FOUND' },
  alreadyExists: { status: 409, code: 'RESOURCE_ALREADY_EXISTS' },
  resourceInUseByAnotherResource: { status: 400, code: 'RESOURCE_IN_USE_BY_ANOTHER_RESOURCE' },
  quotaExceeded: { status: 403, code: 'QUOTA_EXCEEDED' },
  rateLimitExceeded: { status: 403, code: 'RATE_LIMIT_EXCEEDED' },
  forbidden: { status: 403, code: 'PERMISSIONS_ERROR' },
  authError: { status: 401, code: 'UNAUTHENTICATED' },
  invalid: { status: 400, code: 'INVALID_FIELD_VALUE' },
  backendError: { status: 503, code: 'INTERNAL_ERROR' },
}

export interface Problem {
  reason: keyof typeof FORMS
  message: string
}

export const LOCKOUTS = {
  expired: { reason: 'authError', message: 'Request had invalid authentication credentials.' },
  revoked: { reason: 'forbidden', message: "Required 'compute.sslCertificates' permissions for the project" },
  projectDeleted: { reason: 'notFound', message: "The resource 'projects/sandbox-project' was not found" },
} satisfies Record<string, Problem>

export function refusal({ reason, message }: Problem): Refusal {
  const { status } = FORMS[reason]
  return new Refusal(status, { error: { code: status, message, errors: [{ message, domain: 'global', reason }] } })
}

/** The fields that a failed operation gains. */
export function operationError({ reason, message }: Problem): compute_v1.Schema$Operation {
  const { status, code } = FORMS[reason]
  return { httpErrorStatusCode: status, httpErrorMessage: code, error: { errors: [{ code, message }] } }
}
