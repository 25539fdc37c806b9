// How the time to turn HTTPRoutes into nginx.conf grows with their number. It needs no cluster.
import { median } from '../rig.ts'
import type { Row } from '../row.ts'
import { httpRoute, render } from './routes.ts'

const RUNS = 9

/** Half have a hostname and half apply to every hostname: the mix that would be quadratic if routes were repeated. */
const route = (i: number) =>
  httpRoute(`route-${i}`, {
    hostnames: i % 2 ? [`host-${i}.example.com`] : [],
    rules: [
      {
        matches: [{ path: { value: `/app-${i}` } }, { headers: [{ name: 'x-tenant', value: `${i}` }] }],
        backendRefs: [{ name: `service-${i}`, port: 80 }],
      },
    ],
  })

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
