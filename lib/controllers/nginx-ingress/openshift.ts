import type { KubeObject, Resource } from '../../contract/index.ts'
import { objectResource } from '../../kube/object-driver.ts'
import { SCC } from './kinds.ts'
import { isManagedElsewhere } from './ownership.ts'

export const SHARED_SCC = 'nginx-ingress-scc'
export const NGINX_USER = 101

export interface Constraints extends KubeObject {
  allowPrivilegedContainer?: boolean
  users?: string[] | null
  groups?: string[] | null
  priority?: number | null
}

export const isOperatorsScc = (live: KubeObject): boolean =>
  !isManagedElsewhere(live) && !(live as Constraints).allowPrivilegedContainer

/** Its `users` are written apart, as a shared list. */
export function sccResource(): Resource {
  const manifest = {
    metadata: { name: SHARED_SCC },
    runAsUser: { type: 'MustRunAs', uid: NGINX_USER },
    seLinuxContext: { type: 'MustRunAs' },
    fsGroup: { type: 'MustRunAs' },
    supplementalGroups: { type: 'MustRunAs' },
    volumes: ['secret'],
    requiredDropCapabilities: ['ALL'],
    defaultAddCapabilities: ['NET_BIND_SERVICE'],
    // Images before 3.1 need it to bind their ports.
    allowPrivilegeEscalation: true,
    readOnlyRootFilesystem: false,
    allowPrivilegedContainer: false,
    allowHostDirVolumePlugin: false,
    allowHostIPC: false,
    allowHostNetwork: false,
    allowHostPID: false,
    allowHostPorts: false,
  }
  return objectResource(SCC, manifest, { adopt: isOperatorsScc, removal: 'retain' })
}
