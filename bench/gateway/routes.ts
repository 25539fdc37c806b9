// The Gateway and the routes that the benchmarks use.
import type { Applied } from '../../infra/sandbox/kubectl.ts'
import { NO_RECORDS, type Reader } from '../../lib/contract/index.ts'
import { settingsFrom, settingsSchema } from '../../lib/controllers/nginx-gateway/settings.ts'
import { siteFor } from '../../lib/controllers/nginx-gateway/site.ts'
import { readTraffic } from '../../lib/controllers/nginx-gateway/traffic.ts'
import { gatewaySpec } from '../../lib/routes/gateway-api/gateway-schema.ts'
import type { RouteObject } from '../../lib/routes/gateway-api/route-schema.ts'

const object = (kind: string, name: string, spec: object): Applied & { spec: object } => ({
  apiVersion: 'gateway.networking.k8s.io/v1',
  kind,
  metadata: { namespace: 'default', name },
  spec,
})

export const gateway = (name = 'edge') =>
  object('Gateway', name, { gatewayClassName: 'nginx', listeners: [{ name: 'http', port: 80, protocol: 'HTTP' }] })

export const httpRoute = (name: string, spec: object, parent = 'edge') =>
  object('HTTPRoute', name, { parentRefs: [{ name: parent }], ...spec })

export const pathRoute = (name: string, path: string, parent?: string) =>
  httpRoute(
    name,
    { rules: [{ matches: [{ path: { value: path } }], backendRefs: [{ name: 'web', port: 80 }] }] },
    parent,
  )

export const pathRoutes = (from: number, to: number) =>
  Array.from({ length: to - from }, (_, i) => pathRoute(`route-${from + i}`, `/app-${from + i}`))

const stored = ({ metadata, ...rest }: ReturnType<typeof object>): RouteObject => ({
  ...rest,
  metadata: { ...metadata, uid: metadata.name, resourceVersion: '1', creationTimestamp: '2026-01-01T00:00:00Z' },
})

/** Every Service that is asked for exists. */
const clusterWith = (routes: RouteObject[]): Reader => ({
  get: <T>(_kind: unknown, _namespace: unknown, name: string) =>
    Promise.resolve(stored(object('Service', name, { clusterIP: '10.96.0.1', ports: [{ port: 80 }] })) as T),
  list: <T>({ kind }: { kind: string }) => Promise.resolve(routes.filter((it) => it.kind === kind) as T[]),
  serves: () => Promise.resolve(true),
  may: () => Promise.resolve(true),
})

/** The nginx.conf for these routes, made with no cluster. */
export async function render(routes: ReturnType<typeof httpRoute>[], proxy = {}): Promise<string> {
  const edge = { ...stored(gateway()), status: undefined }
  const view = { kube: clusterWith(routes.map(stored)), records: NO_RECORDS }
  const source = { gateway: edge, spec: gatewaySpec.parse(edge.spec), unknown: [] }
  const traffic = await readTraffic(view, source, proxy, settingsFrom(settingsSchema.parse({})))
  return siteFor(traffic.listeners, traffic.routes, proxy).render({ directory: '/etc/nginx' })
}
