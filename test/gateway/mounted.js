import { execFileSync } from 'node:child_process'
import { CONFIG_MAP, DEPLOYMENT, SECRET } from '../../lib/kube/kinds.ts'

/** Reads a bundle as a pod does, with tar. Without a file, it lists them. */
export function unpacked(encoded, file) {
  const bundle = Buffer.from(encoded, 'base64')
  const input = bundle.subarray(bundle.indexOf('\n') + 1)
  return execFileSync('tar', file ? ['-xzOf', '-', file] : ['-tzf', '-'], { input, encoding: 'utf8' })
}

/** The Secret or ConfigMap that a new pod would start from. Throws if it is missing. */
export async function mounted(world, name = 'edge-nginx') {
  const [{ secret, configMap }] = (await world.get(DEPLOYMENT, name)).spec.template.spec.volumes
  const object = await (secret ? world.get(SECRET, secret.secretName) : world.get(CONFIG_MAP, configMap.name))
  if (!object) throw new Error(`The Deployment mounts ${secret?.secretName ?? configMap.name}, which is missing`)
  return object
}

export async function mountedConfig(world, name) {
  const { data } = await mounted(world, name)
  return data['nginx.conf'] ?? unpacked(data.current, 'nginx.conf')
}
