// How fast real nginx answers with the configuration that Gatehouse writes.
import { once } from 'node:events'
import { connect } from 'node:net'
import { setTimeout as pause } from 'node:timers/promises'
import { startNginx, type Nginx } from '../../infra/sandbox/nginx.ts'
import { median } from '../rig.ts'
import type { Row } from '../row.ts'
import { pathRoutes, render } from './routes.ts'

const ROUNDS = 7
const ROUND_TIME = 1500
const CONNECTIONS = 12
/** Requests go out this many at a time, so that nginx is what limits the rate and not this process. */
const PIPELINED = 50

/** The log would fill the disk, and would cost both contenders the same. */
const UNLOGGED = { logging: { accessLog: { disable: true } } }

const plain = (http: string): string => `worker_processes 1; events {} http {
  ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path /tmp/${use};`).join(' ')}
  access_log off;
  ${http}
}`

const BACKEND = plain('server { listen 80; return 200 ok; }')

const handWritten = (routes: number): string =>
  plain(`
    upstream web { server 10.96.0.1:80; keepalive 16; }
    proxy_http_version 1.1;
    proxy_set_header Connection "";
    proxy_set_header Host $host;
    proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
    proxy_set_header X-Forwarded-Host $host;
    proxy_set_header X-Forwarded-Port $server_port;
    proxy_set_header X-Forwarded-Proto $scheme;
    proxy_set_header X-Real-IP $remote_addr;
    server {
      listen 80;
      ${Array.from({ length: routes }, (_, i) => `location /app-${i}/ { proxy_pass http://web; }`).join('\n')}
    }`)

const socketOf = ({ address, ports }: Nginx): string => `${address}:${ports.get(80) ?? 0}`

const start = (config: string, backend?: Nginx): Promise<Nginx> =>
  startNginx({
    files: new Map([['/nginx.conf', config]]),
    config: '/nginx.conf',
    locate: backend && (() => socketOf(backend)),
  })

/** Answers a second. Only those with this status count. */
async function rate({ address, ports }: Nginx, path: string, status: number): Promise<number> {
  const batch = `GET ${path} HTTP/1.1\r\nHost: example.com\r\n\r\n`.repeat(PIPELINED)
  const line = `HTTP/1.1 ${status} `
  const endsAt = performance.now() + ROUND_TIME
  let answered = 0
  async function client(): Promise<void> {
    const socket = connect(ports.get(80) ?? 0, address).setEncoding('latin1')
    let [awaited, tail] = [PIPELINED, '']
    socket.write(batch)
    socket.on('data', (chunk: string) => {
      const text = tail + chunk
      const count = text.split(line).length - 1
      tail = text.slice(1 - line.length)
      answered += count
      awaited -= count
      if (awaited > 0) return
      awaited = PIPELINED
      socket.write(batch)
    })
    // nginx closes a connection after a thousand requests, and the next batch may then be reset.
    const closed = once(socket, 'close').catch(() => undefined)
    const timer = setTimeout(() => socket.destroy(), endsAt - performance.now())
    await closed
    clearTimeout(timer)
    if (performance.now() < endsAt - 1) await client()
  }
  await Promise.all(Array.from({ length: CONNECTIONS }, client))
  if (answered === 0) throw new Error(`${path} was never answered with ${status}`)
  return (1000 * answered) / ROUND_TIME
}

/** The contenders take turns, so that a busy moment falls on both. */
async function compare(configs: string[], path: string, status: number): Promise<number[]> {
  const backend = await start(BACKEND)
  const contenders: { nginx: Nginx; rates: number[] }[] = []
  try {
    for (const config of configs) contenders.push({ nginx: await start(config, backend), rates: [] })
    for (let round = 0; round < ROUNDS; round++)
      for (const { nginx, rates } of contenders) {
        rates.push(await rate(nginx, path, status))
        await pause(100)
      }
    return contenders.map(({ rates }) => median(rates))
  } finally {
    await Promise.all([backend, ...contenders.map(({ nginx }) => nginx)].map((nginx) => nginx.stop()))
  }
}

export async function gatewayRequests(): Promise<Row[]> {
  const rendered = (routes: number) => render(pathRoutes(0, routes), UNLOGGED)
  const [ours = NaN, byHand] = await compare([await rendered(1000), handWritten(1000)], '/app-999/page', 200)
  const [many = NaN, few = NaN] = await compare([await rendered(5000), await rendered(10)], '/app-none/page', 404)
  return [
    {
      work: 'Requests to the last of 1,000 routes',
      ...{ unit: 'a second', ours, baseline: byHand, target: 0.85, atLeast: true },
    },
    {
      work: 'A miss at 5,000 paths on one host, against 10',
      unit: 'µs',
      ours: 1e6 / many,
      baseline: 1e6 / few,
      target: 2,
    },
  ]
}
