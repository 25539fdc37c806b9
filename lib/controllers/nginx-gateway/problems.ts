import { problemMaker, type ProblemType } from '../../contract/index.ts'
import { hostsIn } from '../../routes/problems.ts'

/** What nginx, or its provisioning, cannot do. Problems that any Gateway would have are in `routes/problems.ts`. */
export const GATEWAY_PROBLEMS = {
  GatewayClassConflict: { severity: 'error' },
  GatewayClassNotFound: {
    severity: 'error',
    missing: true,
    fix: 'Apply what "gatehouse manifests" prints, and check nginxGateway.gatewayClass and nginxGateway.controllerName',
  },
  UnsupportedVersion: { severity: 'warning' },
  ParametersRefInvalid: { severity: 'error' },
  ParametersRefNotFound: {
    severity: 'error',
    missing: true,
    fix: 'Create the NginxProxy, or correct the parametersRef',
  },
  ParametersRefused: { severity: 'warning', reason: 'Refused' },
  WithdrawalHeld: { severity: 'warning', fix: 'Undo the edit of the settings, or run gatehouse approve' },
  InstanceKept: { severity: 'warning', fix: 'Undo the edit of nginxGateway.instance, or delete the workload' },

  InvalidGateway: { severity: 'error', reason: 'Invalid' },
  InvalidParameters: { severity: 'error' },
  UnsupportedAddress: { severity: 'error' },
  AddressNotUsable: { severity: 'error' },
  ConfigurationTooLarge: { severity: 'error', fix: 'Move some routes or listeners to another Gateway' },
  ConfigurationRefused: { severity: 'error', reason: 'Invalid', fix: 'Undo the last edit, or use a newer nginx image' },
  ChildRefused: { severity: 'error', reason: 'Invalid' },
  CopiedSecretNotFound: { severity: 'warning', missing: true, reason: 'SecretNotFound' },

  RouteTooLarge: { severity: 'error', reason: 'ConfigurationTooLarge' },
  UnsupportedRule: { severity: 'error', reason: 'UnsupportedValue' },
  UnsupportedExtension: { severity: 'error', reason: 'InvalidKind' },
  UnresolvedFilter: { severity: 'error', missing: true, reason: 'InvalidFilter' },
  InvalidFilter: { severity: 'error', reason: 'Invalid' },
  UnsupportedGuard: {
    severity: 'error',
    reason: 'UnsupportedValue',
    fix: 'Protect the route in another way, and then delete the policy',
  },
  ExternalNameBackend: { severity: 'error', reason: 'UnsupportedValue' },
  UnsupportedBackendProtocol: { severity: 'error', missing: true, reason: 'UnsupportedProtocol' },
  BackendNeedsTLS: { severity: 'error', reason: 'UnsupportedProtocol' },

  // Only `import` looks for these.
  UnsupportedKind: { severity: 'error' },
  WorkloadNotAdopted: { severity: 'error' },
  AgentImage: { severity: 'warning' },
} satisfies Record<string, ProblemType>

export const gatewayProblem = problemMaker(GATEWAY_PROBLEMS, hostsIn)
