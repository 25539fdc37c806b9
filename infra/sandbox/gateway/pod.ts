import type { V1Container, V1PodSpec } from '@kubernetes/client-node'
import { CONFIG_FILE } from '../../../lib/controllers/nginx-gateway/children/configuration.ts'
import type { ControlPlane } from '../control-plane.ts'
import { startNginx, type Nginx } from '../nginx.ts'
import type { Surroundings } from '../relocation.ts'
import { mountedFiles } from '../volumes.ts'

export type Plane = Pick<ControlPlane, 'kubectl' | 'server' | 'tls'>

export interface GatewayPodOptions extends Surroundings {
  plane: Plane
  namespace: string
  /** The pod's own name. */
  name: string
  spec: V1PodSpec
  /** The loopback address to listen on. By default it gets one of its own. */
  address?: string
  /** Called with each version of nginx.conf, before nginx loads it. */
  beforeLoad?: (config: string) => Promise<void>
}

/** Its `ports` grow as listeners are added. */
export type GatewayPod = Nginx

const nginxIn = ({ containers }: V1PodSpec): V1Container | undefined =>
  containers.find(({ command }) => command?.includes(CONFIG_FILE))

export const isGatewayPod = (spec: V1PodSpec): boolean => !!nginxIn(spec)

/** Runs a Gateway's pod with real nginx, and resolves once it is ready. Rejects, with nginx's words, if it crashes. */
export async function startGatewayPod(options: GatewayPodOptions): Promise<GatewayPod> {
  const { plane, namespace, spec, beforeLoad } = options
  const container = nginxIn(spec)
  if (!container) throw new Error("This is not a Gateway's pod")
  const files = await mountedFiles(plane.kubectl, namespace, spec, container)
  await beforeLoad?.(files.get(CONFIG_FILE) ?? '')
  return startNginx({ ...options, files, config: CONFIG_FILE })
}
