import type { V1Volume, V1VolumeMount } from '@kubernetes/client-node'
import type { Kind, KubeObject, Resource } from '../../../contract/index.ts'
import { CONFIG_MAP, SECRET } from '../../../kube/kinds.ts'
import { secretData, type Secret } from '../../../kube/objects.ts'
import { digest, same } from '../../../support/hash.ts'
import { childName, type Family } from './family.ts'

export const CERTIFICATES_DIRECTORY = '/etc/nginx/certificates'
const CONFIG_DIRECTORY = '/etc/nginx/gateway'
export const CONFIG_FILE = `${CONFIG_DIRECTORY}/nginx.conf`

/** What the API server lets a ConfigMap or a Secret hold. */
export const MOST_BYTES = 1024 * 1024

export class TooLarge extends Error {}

export interface Mounted {
  resource: Resource
  volume: V1Volume
  mount: V1VolumeMount
}

function checkSize(what: string, holder: Kind, files: Record<string, string>): void {
  const bytes = Object.values(files).reduce((sum, content) => sum + Buffer.byteLength(content), 0)
  if (bytes > MOST_BYTES)
    throw new TooLarge(`${what} would take ${bytes} bytes, and a ${holder.kind} holds ${MOST_BYTES}`)
}

/**
 * Files under a name made from their content. Pods of the last version keep theirs, and so can still restart, until
 * the rollout of the next has finished.
 */
function immutable(family: Family, kind: Kind, purpose: string, data: Record<string, string>) {
  const name = childName(family.name, `${purpose}-${digest(data, 10)}`)
  const replace = (live: KubeObject) => !same((live as Secret).data, data)
  return { name, resource: family.child(kind, { metadata: family.metadata(name), immutable: true, data }, { replace }) }
}

export function configuration(family: Family, text: string): Mounted {
  const files = { 'nginx.conf': text }
  checkSize("nginx's configuration", CONFIG_MAP, files)
  const { name, resource } = immutable(family, CONFIG_MAP, 'config', files)
  return {
    resource,
    volume: { name: 'config', configMap: { name } },
    mount: { name: 'config', mountPath: CONFIG_DIRECTORY, readOnly: true },
  }
}

export function certificateFiles(family: Family, files: Record<string, string>): Mounted[] {
  if (Object.keys(files).length === 0) return []
  checkSize('The certificates', SECRET, files)
  const { name, resource } = immutable(family, SECRET, 'certificates', secretData(files))
  const volume = { name: 'certificates', secret: { secretName: name, defaultMode: 0o440 } }
  return [{ resource, volume, mount: { name: 'certificates', mountPath: CERTIFICATES_DIRECTORY, readOnly: true } }]
}
