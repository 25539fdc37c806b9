import { readFileSync } from 'node:fs'
import { mkdtemp } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { freePort, startChild, until } from '../../infra/sandbox/processes.ts'
import { loadConfig } from '../../lib/config/load.ts'
import { modulesFor } from '../../lib/controllers/index.ts'
import { built } from './built.js'
import { sharedCluster } from './cluster.js'
import { ADMIN_TOKEN, WEBHOOK_TOKEN } from './world.js'

export const GATEHOUSE = built()

/** `gatehouse serve` in a process of its own, in real time, on the embedded store and the job's cluster. */
export async function startServe(t, sections, config = {}) {
  const cluster = await sharedCluster()
  const { plane } = cluster
  const directory = await mkdtemp(plane.path('serve-'))
  const [port, log] = [await freePort(), join(directory, 'log')]
  const url = `http://127.0.0.1:${port}`
  const file = await plane.write(`${basename(directory)}/gatehouse.yaml`, {
    ...{ listen: { port }, state: { directory: './data' }, adminToken: ADMIN_TOKEN, ...config },
    clusters: { test: { kubeconfig: './kubeconfig', webhookToken: WEBHOOK_TOKEN, ...sections } },
  })
  const token = await cluster.prepareFor(modulesFor((await loadConfig(file)).clusters.test))
  await plane.writeKubeconfig(`${basename(directory)}/kubeconfig`, token)

  const post = (path, bearer, body) =>
    fetch(url + path, { method: 'POST', headers: { authorization: `Bearer ${bearer}` }, body })
  const deliver = (body) =>
    post('/hooks/test/audit', WEBHOOK_TOKEN, body).then(
      (reply) => reply.text(),
      () => {},
    )
  let child
  const serve = {
    ...{ url, file, cluster, kubectl: cluster.kubectl },
    log: () => readFileSync(log, 'utf8'),
    get: async (path) => (await fetch(url + path, { headers: { authorization: `Bearer ${ADMIN_TOKEN}` } })).json(),
    async start(stopWith = 'KILL') {
      child = startChild(process.execPath, [...GATEHOUSE, 'serve', '--config', file], log, { stopWith })
      await until('serve to listen', () => (child.assertRunning(), fetch(`${url}/healthz`)))
    },
    /** With SIGKILL, unless it was started for another signal. */
    stop: () => child.stop(),
  }
  cluster.listeners.add(deliver)
  t.teardown(async () => {
    cluster.listeners.delete(deliver)
    await serve.stop()
    await cluster.clean()
  })
  await serve.start()
  return serve
}
