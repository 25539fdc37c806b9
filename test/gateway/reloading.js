import { readFileSync } from 'node:fs'
import { ReloadingPod } from '../../infra/sandbox/gateway/reloading-pod.ts'
import { PodObject } from '../../infra/sandbox/pod-object.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { DIRECTORIES } from '../../lib/controllers/nginx-gateway/reload/containers.ts'
import { CONFIG_MAP, DEPLOYMENT } from '../../lib/kube/kinds.ts'
import { endpoints } from '../support/manifests.js'
import { send } from './client.js'
import { gateway, httpRoute, nginxProxy, proxyRef, to } from './manifests.js'
import { gatewayWorld, messageOf, summary } from './setup.js'

export const REPORTS = 'edge-nginx-reports'
export const HOST = 'example.com'

export const edge = (spec) => gateway('edge', { infrastructure: proxyRef('own'), ...spec })
export const shop = (backend) => httpRoute('shop', [to(backend)], { hostnames: [HOST] })

/** nginx needs a connection for each listening socket, so it refuses this. */
export const REFUSED = nginxProxy('own', { workerConnections: 1 })
export const ACCEPTED = nginxProxy('own', { workerConnections: 1024 })

export const answerOf = async (pod) => (await send({ host: pod.address, port: pod.ports.get(80) }, '/')).answer
export const untilAnswer = (pod, expected) =>
  until(`${expected} to answer`, async () => (await answerOf(pod)) === expected)

/** The serial numbers of the versions that a pod has loaded. */
export const loadedBy = (pod) =>
  [...pod.log().matchAll(/^Serving the configuration (\d+)/gm)].map(([, serial]) => +serial)

export const workPath = (pod, name) => pod.containers.path('nginx', `${DIRECTORIES.WORK}/${name}`)
export const loaderOf = (pod) => Number(readFileSync(workPath(pod, 'loader.pid'), 'utf8'))

/** A Gateway that sends everything to `web`, and the pod that serves it. */
export async function servingWorld(t, { programs, ...options } = {}) {
  const context = await gatewayWorld(t, options)
  const { world, runner, status } = context
  runner.programs = programs
  await world.apply(endpoints('web'), endpoints('api'), ACCEPTED, edge(), shop('web'))
  const pod = runner.pod('default/edge')
  let replicas = 0

  async function podObject() {
    const object = new PodObject(world.kubectl, await world.get(DEPLOYMENT, 'edge-nginx'), ++replicas)
    await object.create()
    t.teardown(() => object.delete())
    return object
  }

  return {
    ...{ ...context, pod, podObject },
    reports: async () => (await world.get(CONFIG_MAP, REPORTS)).data,
    programmed: async () => `${summary(await status()).Programmed}: ${messageOf(await status(), 'Programmed')}`,
    /** One more pod, with its volumes as they are now. It has not been started. */
    async mountPod() {
      const object = await podObject()
      const another = await ReloadingPod.mount({ ...pod.options, name: object.name })
      t.teardown(() => another.stop())
      return Object.assign(another, { object })
    },
  }
}
