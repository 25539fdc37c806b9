import { ANY_HOST } from '../../routes/gateway-api/hostnames.ts'
import { isAccepted, type Listener } from '../../routes/gateway-api/listeners.ts'
import { unique } from '../../support/collections.ts'
import { nameFor } from './nginx/blocks.ts'
import { nginxConfig, type Frame } from './nginx/config.ts'
import type { ProxySpec } from './proxy-schema.ts'
import { serversFor, type Route } from './routes.ts'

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

export function siteFor(listeners: Listener[], routes: Route[], proxy: ProxySpec): Site {
  const servers = serversFor(listeners, routes)
  const files = listeners
    .filter(isAccepted)
    .flatMap(({ certificates }) => certificates)
    .flatMap(({ secret, cert, key }): [string, string][] => [
      [`${nameFor(secret)}.crt`, cert],
      [`${nameFor(secret)}.key`, key],
    ])
  return {
    ports: unique(servers.map(({ port }) => port))
      .sort((a, b) => a - b)
      .map((port) => ({ port, protocol: 'TCP' })),
    hosts: unique(servers.map(({ hostname }) => hostname)).filter((host) => host !== ANY_HOST),
    files: Object.fromEntries(files),
    render: (frame) => nginxConfig(servers, proxy, frame),
  }
}
