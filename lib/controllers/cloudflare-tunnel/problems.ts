import { problemMaker, type ProblemType } from '../../contract/index.ts'
import { hostsIn } from '../../routes/problems.ts'

/** The reasons are those of the legacy controller's Events, which people alert on. */
export const TUNNEL_PROBLEMS = {
  IngressClassNotFound: { severity: 'error', missing: true, fix: 'Apply what "gatehouse manifests" prints' },
  InvalidAnnotation: { severity: 'error', reason: 'TransformFailed' },
  UnknownAnnotation: { severity: 'warning', fix: 'Remove the annotation, or correct its spelling' },
  AnnotationUnused: { severity: 'warning' },
  UnknownProtocol: { severity: 'warning' },
  PlainHttpToTlsPort: { severity: 'warning' },
  PathWildcard: { severity: 'warning' },
  PathIsLiteral: { severity: 'warning', fix: 'Use pathType: ImplementationSpecific for a regular expression' },
  PathIgnored: { severity: 'warning', fix: 'Use the path /' },
  TLSIgnored: { severity: 'warning', fix: 'Remove spec.tls' },
  DefaultBackendIgnored: { severity: 'warning', reason: 'RuleSkipped', fix: 'Add a rule with a host' },
  RuleWithoutHost: { severity: 'error', reason: 'RuleSkipped' },
  RuleWithoutPaths: {
    severity: 'error',
    reason: 'RuleSkipped',
    fix: 'Give the rule a path and a backend, under http.paths',
  },
  InvalidPath: { severity: 'error', reason: 'RuleSkipped' },
  UnsupportedBackend: { severity: 'error', reason: 'RuleSkipped' },
  BackendUnreadable: { severity: 'error', reason: 'TransformFailed' },
  PathTaken: { severity: 'error', reason: 'RuleSkipped' },
  HostConfined: { severity: 'error', reason: 'RuleSkipped' },
  CloudflareSyncFailed: { severity: 'error' },
  AwaitingConnector: { severity: 'info' },
  SwitchoverBlocked: { severity: 'warning', fix: 'Mend what else is reported about this Ingress' },
  ZoneInactive: { severity: 'warning', fix: "Activate or resume the zone in Cloudflare's dashboard" },
  HostTooDeep: { severity: 'warning', fix: 'Order an advanced certificate, or use a host directly below the zone' },
  RouteNotPublished: { severity: 'warning', reason: 'RuleSkipped' },
  TunnelFull: {
    severity: 'error',
    reason: 'RuleSkipped',
    fix: 'Use a wildcard hostname, or remove hosts from the tunnel',
  },

  InvalidAccess: { severity: 'error', reason: 'Invalid' },
  AccessConflict: { severity: 'error', reason: 'Conflicted' },
  AccessOverruled: { severity: 'warning', fix: 'Give the CloudflareAccess the same spec in every cluster' },
  TargetNotFound: { severity: 'error', missing: true, fix: 'Create the target, or correct spec.targetRefs' },
  NoHostnames: { severity: 'error', missing: true },
  PolicyUnresolved: { severity: 'error' },
  AccessVanished: {
    severity: 'warning',
    fix: 'Bring it back. To make the host public, delete the CloudflareAccess then',
  },

  // Only `import` looks for these.
  PathMeaningChanged: { severity: 'warning' },
  HostAbandoned: { severity: 'warning' },
  ZoneSkipped: { severity: 'warning' },
  ConnectorElsewhere: { severity: 'error' },
} satisfies Record<string, ProblemType>

export const tunnelProblem = problemMaker(TUNNEL_PROBLEMS, hostsIn)
