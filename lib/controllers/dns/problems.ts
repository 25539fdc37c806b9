import { problemMaker, type ProblemType } from '../../contract/index.ts'

/** A host outside the domains is an `ExposureNotAllowed`, which is in `routes/problems.ts`. */
export const DNS_PROBLEMS = {
  NoHostname: { severity: 'info', fix: 'Give the route or its listener a hostname' },
  HostTaken: { severity: 'warning', fix: 'Serve the host from one Gateway that is exposed by DNS' },
  DnsConflict: { severity: 'error' },
  DnsSyncFailed: { severity: 'error' },
  ZoneInactive: { severity: 'warning', fix: "Activate the zone in Cloudflare's dashboard" },
} satisfies Record<string, ProblemType>

export const dnsProblem = problemMaker(DNS_PROBLEMS)
