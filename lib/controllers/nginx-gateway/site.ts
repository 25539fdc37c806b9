import { ANY_HOST } from '../../routes/gateway-api/hostnames.ts'
import { isAccepted, isValid, transportOf, type Listener } from '../../routes/gateway-api/listeners.ts'
import { compareText, unique } from '../../support/collections.ts'
import { nginxConfig, type Frame } from './nginx/config.ts'
import type { Front } from './nginx/front.ts'
import type { ProxySpec } from './proxy-schema.ts'
import { byListener, type Route } from './routes.ts'

export interface Port {
  port: number
  protocol: 'TCP' | 'UDP'
}

/** What a Gateway's nginx is to serve, however that gets to its pods. */
export interface Site {
  /** In ascending order. */
  ports: Port[]
  hosts: string[]
  /** Keys, certificates and password files, by name. They are secret, and belong in the frame's `directory`. */
  files: Record<string, string>
  /** The whole of nginx.conf. */
  render(frame: Frame): string
}

export function siteFor(listeners: Listener[], routes: Route[], proxy: ProxySpec, front?: Front): Site {
  const attached = byListener(routes)
  const servers = listeners
    .filter(isAccepted)
    .map((listener) => ({ ...listener, routes: (isValid(listener) && attached.get(listener)) || [] }))
  const ports = new Map(
    servers.map((it) => [`${it.port}/${transportOf(it)}`, { port: it.port, protocol: transportOf(it) }]),
  )
  return {
    ports: [...ports.values()].sort((a, b) => a.port - b.port || compareText(a.protocol, b.protocol)),
    hosts: unique(servers.map(({ hostname }) => hostname)).filter((host) => host !== ANY_HOST),
    ...nginxConfig(servers, proxy, front),
  }
}
