import type { V1Container, V1PodSpec } from '@kubernetes/client-node'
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
): Promise<[string, string][]> {
  const object = await kubectl.get<Secret>(kind, `${namespace}/${secretName ?? ''}`)
  if (!object) throw new Error(`The ${kind.kind} ${secretName ?? ''} cannot be mounted: it does not exist`)
  const data = object.data ?? {}
  const chosen = items ?? Object.keys(data).map((key) => ({ key, path: key }))
  return chosen.map(({ key, path }) => [
    path,
    Buffer.from(data[key] ?? '', kind === SECRET ? 'base64' : 'utf8').toString(),
  ])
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
    for (const { configMap, secret } of volume?.projected?.sources ?? (volume ? [volume] : [])) {
      const source = secret ?? configMap
      for (const [path, content] of source
        ? await contents(kubectl, secret ? SECRET : CONFIG_MAP, namespace, source)
        : [])
        if (!subPath || subPath === path) files.set(subPath ? mountPath : `${mountPath}/${path}`, content)
    }
  }
  return files
}
