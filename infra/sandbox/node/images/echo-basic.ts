import type { Server } from 'node:net'
import { closeServer, startEcho, startGrpcEcho, startTcpEcho, startUdpEcho } from '../../gateway/echo.ts'
import { mountedFiles } from '../../volumes.ts'
import { named, type Image } from './image.ts'

/**
 * The conformance suite's backend, which would listen on every interface. The sandbox's echo takes its place, and goes
 * by the same environment variables.
 */
export const echoBasic: Image = {
  runs: named('echo-basic'),
  async start({ plane, namespace, name: pod, spec, address, log }) {
    const [container = { name: '' }] = spec.containers
    const env = Object.fromEntries((container.env ?? []).map(({ name, value }) => [name, value]))
    const files = await mountedFiles(plane.kubectl, namespace, spec, container)
    const at = (variable: string, port: number) => `${address}:${env[variable] ?? port}`
    const service = env.SERVICE_NAME ?? ''
    const plain = { namespace, pod, log, headerLists: true }
    const paths = [env.TLS_SERVER_CERT, env.TLS_SERVER_PRIVKEY ?? env.TLS_SERVER_PRIV_KEY, env.TLS_CLIENT_CACERTS]
    const [cert, key, ca] = paths.map((path = '') => files.get(path))

    if (env.UDP_ECHO_SERVER) {
      const socket = await startUdpEcho(at('UDP_PORT', 8080), service, plain)
      return { stop: () => void socket.close() }
    }

    const servers: Server[] = []
    const stop = () => servers.forEach(closeServer)
    const [start, plainPort, securePort] = env.TCP_ECHO_SERVER
      ? [startTcpEcho, 'TCP_PORT', 'TLS_PORT']
      : [env.GRPC_ECHO_SERVER ? startGrpcEcho : startEcho, 'HTTP_PORT', 'HTTPS_PORT']
    try {
      servers.push(await start(at(plainPort, 3000), service, plain))
      if (cert && key) servers.push(await start(at(securePort, 8443), service, { ...plain, tls: { cert, key, ca } }))
      if (start === startEcho) servers.push(await startEcho(at('H2C_PORT', 3001), service, { ...plain, h2c: true }))
    } catch (error) {
      stop()
      throw error
    }
    return { stop }
  },
}
