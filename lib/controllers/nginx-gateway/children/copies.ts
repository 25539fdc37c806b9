import type { V1Volume, V1VolumeMount } from '@kubernetes/client-node'
import type { KubeObject, Reader, Resource } from '../../../contract/index.ts'
import { SECRET } from '../../../kube/kinds.ts'
import type { Secret } from '../../../kube/objects.ts'
import { all } from '../../../support/batches.ts'
import { unique } from '../../../support/collections.ts'
import { block, quote } from '../../../support/nginx.ts'
import type { Settings } from '../settings.ts'
import { childName, type Family } from './family.ts'

const BOOTSTRAP = '/etc/nginx/certs-bootstrap'

/** The files that NGINX Plus reports its usage with: the setting that names their Secret, and their directives. */
const PLUS_FILES = [
  { setting: 'licenseSecret', key: 'license.jwt', directory: '/etc/nginx', directive: 'license_token' },
  { setting: 'caSecret', key: 'ca.crt', directory: BOOTSTRAP, directive: 'ssl_trusted_certificate' },
  { setting: 'clientSslSecret', key: 'tls.crt', directory: BOOTSTRAP, directive: 'ssl_certificate' },
  { setting: 'clientSslSecret', key: 'tls.key', directory: BOOTSTRAP, directive: 'ssl_certificate_key' },
] as const

/** The Secrets that exist, of those that every Gateway gets, by the name of their source. */
export type Sources = Map<string, Secret>

/** What a pod needs to use the copies. */
export interface Licensing {
  volumes: V1Volume[]
  mounts: V1VolumeMount[]
  /** For the top level of nginx.conf. */
  directives: string[]
  /** nginx reads the files once, so the pods are replaced when this changes. */
  content: unknown
}

export const sourceNames = ({ registrySecrets, plus }: Settings): string[] =>
  unique([...registrySecrets, ...PLUS_FILES.flatMap(({ setting }) => plus?.[setting] ?? [])])

export async function readSources(kube: Reader, settings: Settings): Promise<Sources> {
  const secrets = await all(sourceNames(settings).map((name) => kube.get<Secret>(SECRET, settings.namespace, name)))
  return new Map(secrets.filter((secret) => !!secret).map((secret) => [secret.metadata.name, secret]))
}

export const copies = (family: Family, sources: Sources): Resource[] =>
  [...sources].map(([name, { type, data }]) =>
    family.child(
      SECRET,
      { metadata: family.metadata(childName(family.name, name)), type, data },
      { replace: (live: KubeObject) => (live as Secret).type !== type },
    ),
  )

export const pullSecrets = (family: Family, sources: Sources, { registrySecrets }: Settings): string[] =>
  unique(registrySecrets)
    .filter((name) => sources.has(name))
    .map((name) => childName(family.name, name))
    .sort()

export function licensing(family: Family, sources: Sources, plus: Settings['plus']): Licensing {
  const files = PLUS_FILES.flatMap(({ setting, key, directory, directive }) => {
    const source = plus?.[setting] ?? ''
    const content = sources.get(source)?.data?.[key]
    const volume = `plus-${key.replace('.', '-')}`
    return content ? [{ key, directive, content, volume, path: `${directory}/${key}`, source }] : []
  })
  const management = [
    ...files.map(({ directive, path }) => `${directive} ${path};`),
    ...(plus?.endpoint ? [`usage_report ${quote(`endpoint=${plus.endpoint}`)};`] : []),
    'state_path /tmp;',
  ]
  return {
    volumes: files.map(({ volume, source }) => ({
      name: volume,
      secret: { secretName: childName(family.name, source) },
    })),
    mounts: files.map(({ volume, path, key }) => ({ name: volume, mountPath: path, subPath: key, readOnly: true })),
    directives: plus ? block('mgmt', management) : [],
    content: files.map(({ content }) => content),
  }
}
