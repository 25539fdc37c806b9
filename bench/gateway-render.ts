// How the time to turn HTTPRoutes into nginx.conf grows with their number. It needs no cluster.
import type { Reader } from '../lib/contract/index.ts'
import { nginxConfig } from '../lib/controllers/nginx-gateway/nginx/config.ts'
import { readRoutes, serversFor } from '../lib/controllers/nginx-gateway/routes.ts'
import { gatewaySpec } from '../lib/routes/gateway-api/gateway-schema.ts'
import { readListeners } from '../lib/routes/gateway-api/listeners.ts'
import type { HttpRoute } from '../lib/routes/gateway-api/route-schema.ts'
import { median } from './rig.ts'
import type { Row } from './row.ts'

const RUNS = 9

const object = (kind: string, name: string, spec: object): HttpRoute => ({
  apiVersion: '',
  kind,
  metadata: { namespace: 'default', name, uid: name, resourceVersion: '1', creationTimestamp: '2026-01-01T00:00:00Z' },
  spec,
})

/** Every Service that is asked for exists. */
const cluster: Reader = {
  get: <T>(_kind: unknown, _namespace: unknown, name: string) =>
    Promise.resolve(object('Service', name, { clusterIP: '10.96.0.1', ports: [{ port: 80 }] }) as T),
  list: () => Promise.resolve([]),
  serves: () => Promise.resolve(true),
  may: () => Promise.resolve(true),
}

/** Half have a hostname and half apply to every hostname: the mix that would be quadratic if routes were repeated. */
const route = (i: number) =>
  object('HTTPRoute', `route-${i}`, {
    parentRefs: [{ name: 'edge' }],
    hostnames: i % 2 ? [`host-${i}.example.com`] : [],
    rules: [
      {
        matches: [{ path: { value: `/app-${i}` } }, { headers: [{ name: 'x-tenant', value: `${i}` }] }],
        backendRefs: [{ name: `service-${i}`, port: 80 }],
      },
    ],
  })

async function render(routes: HttpRoute[]): Promise<string> {
  const spec = gatewaySpec.parse({
    gatewayClassName: 'nginx',
    listeners: [{ name: 'http', port: 80, protocol: 'HTTP' }],
  })
  const listeners = await readListeners(cluster, object('Gateway', 'edge', spec), spec, 8081)
  return nginxConfig(
    serversFor(listeners, await readRoutes(cluster, 'default/edge', routes, listeners)),
    {},
    { directory: '/etc/nginx' },
  )
}

/** Processor time, which other work on the machine disturbs less than it does the clock. */
async function measure(size: number) {
  const routes = Array.from({ length: size }, (_, i) => route(i))
  const times: number[] = []
  let config = ''
  for (let run = 0; run < RUNS; run++) {
    const start = process.cpuUsage()
    config = await render(routes)
    const { user, system } = process.cpuUsage(start)
    times.push((user + system) / 1000)
  }
  return { milliseconds: median(times), kibibytes: config.length / 1024 }
}

export async function gatewayRender(): Promise<Row[]> {
  // Lets the compiler warm up, so that the smaller size does not pay for it.
  await measure(1000)
  const [few, many] = [await measure(100), await measure(1000)]
  return [
    {
      work: 'Rendering a Gateway, 1,000 routes against 100',
      unit: 'ms',
      ours: many.milliseconds,
      baseline: few.milliseconds,
      target: 12,
    },
    { work: 'Its configuration at 1,000 routes', unit: 'KiB', ours: many.kibibytes },
  ]
}
