import type { V1Container, V1PodSpec } from '@kubernetes/client-node'
import { CONFIG_FILE } from '../../../lib/controllers/nginx-gateway/children/configuration.ts'
import { startNginx, type Nginx } from '../nginx.ts'
import { mountedFiles } from '../volumes.ts'
import { ReloadingPod, type GatewayPodOptions } from './reloading-pod.ts'
import { reportsOf } from './reports.ts'

export type { GatewayPodOptions }
export type { Plane } from '../shell-pod.ts'

/** Its `ports` grow as listeners are added. */
export type GatewayPod = Nginx

const plainNginxIn = ({ containers }: V1PodSpec): V1Container | undefined =>
  containers.find(({ command }) => command?.includes(CONFIG_FILE))

export const isGatewayPod = (spec: V1PodSpec): boolean => !!(reportsOf(spec) ?? plainNginxIn(spec))

async function startReloading(options: GatewayPodOptions): Promise<GatewayPod> {
  const pod = await ReloadingPod.mount(options)
  try {
    await pod.start()
    return pod
  } catch (error) {
    await pod.stop()
    throw error
  }
}

/** Runs a Gateway's pod with real nginx, and resolves once it is ready. Rejects, with nginx's words, if it never will be. */
export async function startGatewayPod(options: GatewayPodOptions): Promise<GatewayPod> {
  const { plane, namespace, spec, beforeLoad } = options
  if (reportsOf(spec)) return startReloading(options)
  const container = plainNginxIn(spec)
  if (!container) throw new Error("This is not a Gateway's pod")
  const files = await mountedFiles(plane.kubectl, namespace, spec, container)
  await beforeLoad?.(files.get(CONFIG_FILE) ?? '')
  return startNginx({ ...options, files, config: CONFIG_FILE })
}
