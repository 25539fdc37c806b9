import { problemMaker, type ProblemType } from '../../../contract/index.ts'
import { hostsIn, ROUTE_PROBLEMS } from '../../../routes/problems.ts'
import { NGROK_PROBLEMS } from '../problems.ts'

/** What can be wrong with an Ingress or a Service. */
export const TRANSLATION_PROBLEMS = {
  ...ROUTE_PROBLEMS,
  TrafficPolicyNotFound: NGROK_PROBLEMS.TrafficPolicyNotFound,
  TrafficPolicyParseFailed: { severity: 'error', fix: 'Correct the NgrokTrafficPolicy' },
  TrafficPolicyUnusable: { severity: 'error', fix: 'Take those rules out of the policy, or name another' },
  IngressClassNotFound: { severity: 'error', missing: true, fix: 'Apply what "gatehouse manifests" prints' },
  InvalidAnnotation: { severity: 'error' },
  UnenforcedAnnotation: { severity: 'error', fix: 'Correct the annotation, or use a traffic policy and remove it' },
  AnnotationIgnored: { severity: 'warning' },
  TLSIgnored: { severity: 'warning', fix: 'Remove spec.tls' },
  DefaultBackendIgnored: { severity: 'warning', fix: 'Add a rule with a host' },
  RuleWithoutHost: { severity: 'error' },
  RuleWithoutPaths: { severity: 'error', fix: 'Give the rule a path and a backend, under http.paths' },
  PathIsLiteral: { severity: 'warning' },
  PathTaken: { severity: 'warning' },
  HostTaken: { severity: 'error', fix: 'Use another host, or remove what has it' },
  HostSettingsDiffer: { severity: 'error', fix: 'Give the Ingresses of the host the same annotations' },
  UnsupportedBackend: { severity: 'error' },
  PlainHttpToTlsPort: { severity: 'warning' },
  UnsupportedPort: { severity: 'error', fix: 'Put a TCP port first' },
  PortsIgnored: { severity: 'warning', fix: 'Use one Service for each port' },
  ProvisioningFailed: { severity: 'error' },
  EndpointNotReady: { severity: 'error' },

  // Only `import` looks for these.
  PathMeaningChanged: { severity: 'warning' },
  NewlyPublished: { severity: 'warning' },
  SourceRangesEnforced: { severity: 'warning' },
  EndpointLeftBehind: { severity: 'warning' },
} satisfies Record<string, ProblemType>

export type TranslationProblemCode = keyof typeof TRANSLATION_PROBLEMS

export const sourceProblem = problemMaker(TRANSLATION_PROBLEMS, hostsIn)
