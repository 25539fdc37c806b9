import type { V1Container, V1PodSpec, V1Volume } from '@kubernetes/client-node'
import type { Kind } from '../../lib/contract/index.ts'
import { CONFIG_MAP, SECRET } from '../../lib/kube/kinds.ts'
import type { Secret } from '../../lib/kube/objects.ts'
import type { Kubectl } from './kubectl.ts'

interface Source {
  name?: string
  secretName?: string
  items?: { key: string; path: string }[]
}

async function contents(
  kubectl: Kubectl,
  kind: Kind,
  namespace: string,
  { name, secretName = name, items }: Source,
): Promise<[string, Buffer][]> {
  const object = await kubectl.get<Secret>(kind, `${namespace}/${secretName ?? ''}`)
  if (!object) throw new Error(`The ${kind.kind} ${secretName ?? ''} cannot be mounted: it does not exist`)
  const data = object.data ?? {}
  const chosen = items ?? Object.keys(data).map((key) => ({ key, path: key }))
  return chosen.map(({ key, path }) => [path, Buffer.from(data[key] ?? '', kind === SECRET ? 'base64' : 'utf8')])
}

/** What a volume holds of ConfigMaps and Secrets, by its path in the volume. */
export async function filesIn(kubectl: Kubectl, namespace: string, volume: V1Volume): Promise<[string, Buffer][]> {
  const files: [string, Buffer][] = []
  for (const { configMap, secret } of volume.projected?.sources ?? [volume]) {
    const source = secret ?? configMap
    if (source) files.push(...(await contents(kubectl, secret ? SECRET : CONFIG_MAP, namespace, source)))
  }
  return files
}

/** What a container finds in its ConfigMap, Secret and projected volumes, by absolute path. */
export async function mountedFiles(
  kubectl: Kubectl,
  namespace: string,
  { volumes = [] }: V1PodSpec,
  { volumeMounts = [] }: V1Container,
): Promise<Map<string, string>> {
  const files = new Map<string, string>()
  for (const { name, mountPath, subPath } of volumeMounts) {
    const volume = volumes.find((candidate) => candidate.name === name)
    for (const [path, content] of volume ? await filesIn(kubectl, namespace, volume) : [])
      if (!subPath || subPath === path) files.set(subPath ? mountPath : `${mountPath}/${path}`, content.toString())
  }
  return files
}
