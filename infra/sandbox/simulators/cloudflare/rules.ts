import { RE2JS } from 're2js'

export interface SimulatedRule {
  hostname?: string
  path?: string
  service?: string
  originRequest?: { access?: { required?: boolean; teamName?: string; audTag?: string[] } }
}

const isCatchAll = ({ hostname = '', path }: SimulatedRule): boolean => ['', '*'].includes(hostname) && !path

function isService(service = ''): boolean {
  return (
    /^http_status:[1-9]\d\d$/.test(service) ||
    (/^[a-z][a-z0-9+.-]*:\/\/[^/\s]+$/i.test(service) && URL.canParse(service))
  )
}

function compiles(path: string): boolean {
  try {
    return !!RE2JS.compile(path)
  } catch {
    return false
  }
}

/** Why cloudflared would refuse these rules, if it would. */
export function ruleProblem(rules: SimulatedRule[] = []): string | undefined {
  if (rules.length === 0 || rules.findIndex(isCatchAll) !== rules.length - 1)
    return 'The last rule, and no other, must match everything'
  for (const [i, { hostname = '', path = '', service, originRequest }] of rules.entries()) {
    if (hostname.includes(':') || hostname.lastIndexOf('*') > 0) return `Rule ${i + 1} has an invalid hostname`
    if (path && !compiles(path)) return `Rule ${i + 1} has an invalid regex`
    if (!isService(service)) return `Rule ${i + 1} has an invalid service`
    if (originRequest?.access?.audTag?.length && !originRequest.access.teamName)
      return `Rule ${i + 1} has an audTag and no teamName`
  }
  return undefined
}

/** The rule that cloudflared would apply to a request. */
export function ruleFor(rules: SimulatedRule[], url: string): SimulatedRule | undefined {
  const { hostname: host, pathname } = new URL(url)
  const matches = ({ hostname = '', path }: SimulatedRule) =>
    (hostname.startsWith('*') ? host.endsWith(hostname.slice(1)) : ['', host].includes(hostname)) &&
    (!path || RE2JS.compile(path).matcher(decodeURIComponent(pathname)).find())
  return rules.find(matches)
}

export const serviceFor = (rules: SimulatedRule[], url: string): string | undefined => ruleFor(rules, url)?.service
