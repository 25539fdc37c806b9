// What the `http` and `stream` blocks have in common: where a server listens, and who it says it is.
import { ANY_HOST } from '../../../routes/gateway-api/hostnames.ts'
import type { Listener } from '../../../routes/gateway-api/listeners.ts'
import type { ProxySpec } from '../proxy-schema.ts'
import type { Blocks } from './blocks.ts'
import type { Attached } from './dispatch.ts'

/** An accepted listener. While it is not valid it has no routes, and keeps its hostname from any wider listener. */
export interface Server extends Listener {
  routes: Attached[]
}

export function listen(port: number, { ipFamily = 'dual' }: ProxySpec, options: string[] = []): string[] {
  const sockets = { dual: [`${port}`, `[::]:${port}`], ipv4: [`${port}`], ipv6: [`[::]:${port}`] }[ipFamily]
  return sockets.map((socket) => `listen ${[socket, ...options].join(' ')};`)
}

/** A listener's port, or with `inner` the address inside the pod to which its connections are handed. */
export interface Door {
  port: number
  inner?: string
}

export function listenAs(hostname: string, { port, inner }: Door, proxy: ProxySpec, options: string[] = []): string[] {
  const all = [...options, ...(hostname === ANY_HOST ? ['default_server'] : [])]
  const outer = proxy.rewriteClientIP?.mode === 'ProxyProtocol' ? [...all, 'proxy_protocol'] : all
  return [
    ...(inner ? [`listen ${[inner, ...all].join(' ')};`] : listen(port, proxy, outer)),
    ...(hostname === ANY_HOST ? [] : [`server_name ${hostname};`]),
  ]
}

export const showing = (certificates: Listener['certificates'], shared: Blocks): string[] =>
  certificates.flatMap(({ cert, key }) => [
    `ssl_certificate ${shared.file(cert, 'crt')};`,
    `ssl_certificate_key ${shared.file(key, 'key')};`,
  ])

/** Hands out addresses on the pod's loopback, above the ports that Linux gives to outgoing connections. */
export function innerAddresses(taken: number[]): () => string {
  let port = 61_000
  return () => {
    while (taken.includes(port)) port++
    return `127.0.0.1:${port++}`
  }
}
