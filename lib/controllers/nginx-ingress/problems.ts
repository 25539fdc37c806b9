import { problemMaker, type ProblemType } from '../../contract/index.ts'

export const NGINX_INGRESS_PROBLEMS = {
  NamespaceNotAllowed: {
    severity: 'error',
    fix: 'Add the namespace to nginxIngress.namespaces, and apply the manifests again',
  },
  ImageNotAllowed: { severity: 'error', fix: 'Add the repository to nginxIngress.imageRepositories' },
  WithdrawalHeld: { severity: 'warning', fix: 'Undo the edit of the settings, or run gatehouse approve' },
  InvalidSpec: { severity: 'error' },
  FieldIgnored: { severity: 'warning' },
  Conflict: { severity: 'error' },
  SecretUnusable: { severity: 'error' },
  OutdatedCRD: { severity: 'error' },
  Unreadable: { severity: 'error' },
  ApplyFailed: { severity: 'error' },

  // Only `import` looks for these.
  PodsReplaced: { severity: 'info' },
  StatusPageSwitchedOff: { severity: 'warning' },
  AccessWithdrawn: { severity: 'warning' },
  LeftoverGrant: { severity: 'warning' },
} satisfies Record<string, ProblemType>

/** Its objects serve whatever Ingresses name their class, so its problems have no hosts. */
export const instanceProblem = problemMaker(NGINX_INGRESS_PROBLEMS)
