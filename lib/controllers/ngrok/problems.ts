import {
  isTransient,
  problemMaker,
  type KubeObject,
  type Problem,
  type ProblemType,
  type ResourceRecord,
} from '../../contract/index.ts'
import { faultOf } from '../../providers/failures.ts'
import { hostName, originOf } from '../../providers/ngrok/url.ts'

/** The reasons are those of ngrok-operator's Events. */
export const NGROK_PROBLEMS = {
  InvalidDomain: { severity: 'error', reason: 'ConfigError' },
  InternalDomain: { severity: 'error', reason: 'ConfigError' },
  DomainEdited: { severity: 'error', reason: 'ConfigError' },
  InvalidField: { severity: 'error', reason: 'ConfigError' },
  FieldIgnored: { severity: 'warning' },
  RegionIgnored: { severity: 'warning' },
  InvalidEndpoint: { severity: 'error', reason: 'ConfigError' },
  InvalidUpstream: { severity: 'error', reason: 'ConfigError' },
  UpstreamInOwnPod: { severity: 'warning' },
  UnsupportedTLSSetting: { severity: 'error', reason: 'ConfigError' },
  UnusableSecret: { severity: 'error', reason: 'ConfigError' },
  SecretNotShared: { severity: 'error', reason: 'ConfigError' },
  SecretNotFound: { severity: 'error', missing: true, fix: 'Create the Secret, or correct its name' },
  ClientCertificateUnused: { severity: 'warning' },
  AgentFailed: { severity: 'error', reason: 'UpdateError' },

  AmbiguousTrafficPolicy: { severity: 'error', reason: 'ConfigError' },
  TrafficPolicyParseFailed: { severity: 'error' },
  TrafficPolicyRequired: { severity: 'error', reason: 'ConfigError' },
  TrafficPolicyNotFound: {
    severity: 'error',
    missing: true,
    fix: 'Create the NgrokTrafficPolicy, or correct its name',
  },
  LegacyPolicyFormat: { severity: 'warning', reason: 'PolicyDeprecation' },
  EnabledFieldDeprecated: { severity: 'warning', reason: 'PolicyDeprecation' },
  DeprecatedField: { severity: 'warning' },

  CreateError: { severity: 'error' },
  UpdateError: { severity: 'error' },
  DeleteError: { severity: 'error' },

  // Only `import` looks for these.
  NotTranslated: { severity: 'error' },
  DrainPolicyDeletes: { severity: 'warning' },
  ProxyProtocolSent: { severity: 'warning' },
  ReservationAdopted: { severity: 'info' },
} satisfies Record<string, ProblemType>

export type NgrokProblemCode = keyof typeof NGROK_PROBLEMS

function hostsOf(object: KubeObject): string[] {
  const { url = '', domain = '' } = (object as { spec?: { url?: string; domain?: string } }).spec ?? {}
  const host = originOf(url)?.host || hostName(domain)
  return host ? [host] : []
}

export const ngrokProblem = problemMaker(NGROK_PROBLEMS, hostsOf)

export const isError = ({ severity }: Problem): boolean => severity === 'error'

/** The messages of those that are warnings, for a host's chain. */
export const warningsIn = (problems: Problem[]): string[] =>
  problems.filter(({ severity }) => severity === 'warning').map(({ message }) => message)

/** Ends the making of an agent's configuration at the first mistake. The message begins with the field. */
export class Misconfigured extends Error {
  constructor(
    readonly code: NgrokProblemCode,
    readonly field: string,
    rest: string,
  ) {
    super(field + rest)
  }
}

/** Any error but a user's mistake, such as a read that failed, still ends the pass. */
export function problemFrom(object: KubeObject, error: unknown): Problem {
  if (!(error instanceof Misconfigured)) throw error
  return ngrokProblem(error.code, object, error.message, { field: error.field })
}

export function failureProblem(object: KubeObject, record: ResourceRecord | undefined): Problem | undefined {
  const fault = faultOf(record)
  const code = record?.state === 'purging' ? 'DeleteError' : record?.outputs.id ? 'UpdateError' : 'CreateError'
  return fault && ngrokProblem(code, object, fault.message, { transient: isTransient(fault) })
}

export const failureProblems = (object: KubeObject, records: ResourceRecord[]): Problem[] =>
  records.flatMap((record) => failureProblem(object, record) ?? [])
