// What an edit of one route costs: in time, in dropped traffic and in requests to the API server.
import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as pause } from 'node:timers/promises'
import type { WebSocket } from 'ws'
import { echoes, keepAliveLoad, openSocket } from '../../infra/sandbox/gateway/traffic.ts'
import { PID_FILE } from '../../lib/controllers/nginx-gateway/nginx/config.ts'
import { DIRECTORIES } from '../../lib/controllers/nginx-gateway/reload/containers.ts'
import { median } from '../rig.ts'
import type { Row } from '../row.ts'
import { doorOf, GatewayRig, run, timeToAnswer } from './rig.ts'
import { gateway, httpRoute, pathRoute, pathRoutes } from './routes.ts'

const EDITS = 50

/** How many routes there are, and how many edits are timed. */
const SIZES = [
  { routes: 100, samples: 21, target: 2 },
  { routes: 1000, samples: 21, target: 2 },
  { routes: 5000, samples: 5 },
]

const edited = (path: string) => pathRoute('route-0', path)

async function underLoad(rig: GatewayRig): Promise<Row[]> {
  const everything = httpRoute('all', { rules: [{ backendRefs: [{ name: 'web', port: 80 }] }] })
  await rig.create([gateway(), everything])
  const door = doorOf(rig.pod)
  const stop = keepAliveLoad(door)
  const sockets: WebSocket[] = []
  for (let edit = 0; edit < EDITS; edit++) {
    sockets.push(await openSocket(door))
    const loaded = rig.pod.log().split('Serving the configuration').length
    await rig.apply(edited(`/edit-${edit}`))
    while (rig.pod.log().split('Serving the configuration').length === loaded) await pause(50)
    await Promise.all(sockets.map(echoes))
  }
  const { sent, failures } = await stop()
  const dropped = (await Promise.all(sockets.map(echoes))).filter((isOpen) => !isOpen)
  for (const socket of sockets) socket.terminate()
  return [
    { work: `Failed, of ${sent.toLocaleString('en')} requests during ${EDITS} route edits`, ours: failures.length },
    { work: `Dropped, of ${sockets.length} WebSockets`, ours: dropped.length },
  ].map((row) => ({ ...row, unit: '', target: 0 }))
}

/** The megabytes of nginx's processes, with each page that they share counted once. */
async function memoryOf({ pod }: GatewayRig): Promise<number> {
  const master = (await readFile(pod.containers.path('nginx', PID_FILE), 'utf8')).trim()
  const children = (await readFile(`/proc/${master}/task/${master}/children`, 'utf8')).trim().split(' ')
  const maps = await Promise.all([master, ...children].map((pid) => readFile(`/proc/${pid}/smaps_rollup`, 'utf8')))
  return maps.reduce((sum, text) => sum + Number(/^Pss:\s*(\d+)/m.exec(text)?.[1]), 0) / 1024
}

/** Changes the same path in the same pod's file, and runs `nginx -s reload`. */
async function reloadByHand({ pod }: GatewayRig, from: string, to: string): Promise<number> {
  const file = pod.containers.path('nginx', `${DIRECTORIES.WORK}/nginx.conf`)
  const config = (await readFile(file, 'utf8')).replaceAll(from, to)
  return timeToAnswer(doorOf(pod), to, async () => {
    await writeFile(file, config)
    await run(join(pod.containers.bin, 'nginx'), ['-e', 'stderr', '-c', file, '-s', 'reload'])
  })
}

async function latencies(rig: GatewayRig): Promise<Row[]> {
  const rows: Row[] = []
  let present = 0
  for (const { routes, samples, target } of SIZES) {
    await rig.create([...(present === 0 ? [gateway()] : []), ...pathRoutes(present, routes)])
    present = routes
    const times = { ours: [] as number[], byHand: [] as number[] }
    for (let sample = 0; sample < samples; sample++) {
      const path = `/edit-${routes}-${sample}`
      times.ours.push(await timeToAnswer(doorOf(rig.pod), path, () => rig.apply(edited(path))))
      await rig.rest(Math.max(500, routes))
      times.byHand.push(await reloadByHand(rig, path, `/hand-${routes}-${sample}`))
      await pause(300)
    }
    const work = `A route's edit until it answers, p50, ${routes.toLocaleString('en')} routes`
    rows.push({ work, unit: 'ms', ours: median(times.ours), baseline: median(times.byHand), target, allowance: 200 })
  }
  return [...rows, { work: `nginx's memory with those routes`, unit: 'MB', ours: await memoryOf(rig) }]
}

export async function gatewayEdits(): Promise<Row[]> {
  return [...(await GatewayRig.with(underLoad)), ...(await GatewayRig.with(latencies))]
}

async function requestsBeside(rig: GatewayRig, from: number, to: number): Promise<number> {
  const names = Array.from({ length: to - from }, (_, i) => `edge-${from + i}`)
  await rig.create(names.flatMap((name) => [gateway(name), pathRoute(name, '/', name)]))
  const counts: number[] = []
  for (let sample = 0; sample < 5; sample++) {
    const before = await rig.rest()
    await rig.apply(pathRoute('edge-0', `/edit-${to}-${sample}`, 'edge-0'))
    await rig.rest()
    await rig.sync()
    counts.push((await rig.rest()) - before)
  }
  return median(counts)
}

export function gatewayNeighbours(): Promise<Row[]> {
  async function measure(rig: GatewayRig): Promise<Row[]> {
    const [baseline, ours] = [await requestsBeside(rig, 0, 3), await requestsBeside(rig, 3, 30)]
    return [{ work: "A route's edit beside 30 Gateways, against 3", unit: 'requests', ours, baseline, target: 2 }]
  }
  return GatewayRig.with(measure, { withNginx: false })
}
