import type { V1EndpointSlice } from '@kubernetes/client-node'
import type { Server } from 'node:net'
import { isLoopback } from '../../../lib/support/loopback.ts'
import { ENDPOINT_SLICE, SERVICE } from '../../../lib/kube/kinds.ts'
import type { Service, Stored } from '../../../lib/kube/objects.ts'
import type { Kubectl } from '../kubectl.ts'
import { onLoopback } from '../relocation.ts'
import { startEcho } from './echo/http.ts'
import { closeServer } from './echo/server.ts'

export { GRPC_ECHO_SERVICE, startGrpcEcho } from './echo/grpc.ts'
export { startTcpEcho, TCP_GREETING } from './echo/tcp.ts'
export { startUdpEcho } from './echo/udp.ts'
export { closeServer, startEcho }

/** Only root may listen on a port below 1024, so a backend on such a port is moved up. */
const UNPRIVILEGED = 20_000

/** Where the stand-in for a Service's or a pod's address listens. */
export const backendAt = (host: string, port: number): string =>
  `${onLoopback(host)}:${port < 1024 ? port + UNPRIVILEGED : port}`

/** Stands in for every application: an echo server on each Service's cluster IP, and on each endpoint in 10/8. */
export class EchoBackends {
  readonly #running = new Map<string, Server>()

  constructor(private readonly kubectl: Kubectl) {}

  /** Starts one for each of the backends that this configuration names. */
  async serve(config: string): Promise<void> {
    const named = new Set([...config.matchAll(/^\s*server ([\d.]+:\d+)[ ;]/gm)].map(([, socket]) => socket))
    for (const { host, port, service } of await this.#backends()) {
      const socket = backendAt(host, port)
      if (!named.has(`${host}:${port}`) || this.#running.has(socket) || !isLoopback(onLoopback(host))) continue
      this.#running.set(socket, await startEcho(socket, service))
    }
  }

  /** Makes a backend refuse connections, as a Service without ready endpoints does. */
  stop(host: string, port: number): void {
    const server = this.#running.get(backendAt(host, port))
    if (server) closeServer(server)
  }

  close(): void {
    this.#running.forEach(closeServer)
    this.#running.clear()
  }

  async #backends(): Promise<{ host: string; port: number; service: string }[]> {
    const services = await this.kubectl.list<Service>(SERVICE)
    const slices = await this.kubectl.list<Stored<Partial<V1EndpointSlice>>>(ENDPOINT_SLICE)
    return [
      ...services.flatMap(({ metadata, spec }) =>
        (spec?.ports ?? []).map(({ port }) => ({ host: spec?.clusterIP ?? '', port, service: metadata.name })),
      ),
      ...slices.flatMap(({ metadata, endpoints, ports }) => {
        const service = metadata.labels?.['kubernetes.io/service-name'] ?? ''
        const hosts = endpoints?.flatMap(({ addresses }) => addresses) ?? []
        return hosts.flatMap((host) => (ports ?? []).map(({ port = 0 }) => ({ host, port, service })))
      }),
    ]
  }
}
