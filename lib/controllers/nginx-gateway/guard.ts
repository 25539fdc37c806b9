import { digest } from '../../support/hash.ts'
import { isAllowedRepository } from '../../support/images.ts'
import { workloadOf, type ProxySpec } from './proxy-schema.ts'
import type { Settings } from './settings.ts'

/** Each of these lets its author run code, or reach the node or other people's Secrets, with our rights. */
function privileged(proxy: ProxySpec): [holder: Record<string, unknown> | undefined, path: string, field: string][] {
  const workload = workloadOf(proxy)
  const kind = proxy.kubernetes?.daemonSet ? 'daemonSet' : 'deployment'
  return [
    [workload, kind, 'patches'],
    [workload.pod, `${kind}.pod`, 'volumes'],
    [workload.container, `${kind}.container`, 'volumeMounts'],
    [workload.container, `${kind}.container`, 'lifecycle'],
    [workload.container, `${kind}.container`, 'hostPorts'],
    [proxy.kubernetes?.service, 'service', 'patches'],
  ]
}

const isSet = (value: unknown): boolean => Object.keys(value ?? {}).length > 0

/** Stands for the privileged fields that are set, with their values. */
export function trustIn(proxy: ProxySpec): string | undefined {
  const set = privileged(proxy).filter(([holder, , field]) => isSet(holder?.[field]))
  return set.length > 0
    ? digest(
        set.map(([holder, path, field]) => [path, field, holder?.[field]]),
        16,
      )
    : undefined
}

/** `trusted` holds what `trustIn` gave for fields that may stay as they are, whatever the namespace. */
export type Allowed = Settings & { trusted?: string[] }

/** Why a Gateway's owner may not run this repository. `vetted` are those that an administrator chose. */
export function imageRefusal(repository: string, vetted: string[], settings: Settings): string | undefined {
  if (isAllowedRepository(repository, [...settings.imageRepositories, settings.image.repository, ...vetted]))
    return undefined
  return `the image repository ${repository} is not listed in the setting nginxGateway.imageRepositories`
}

/** A Gateway's own NginxProxy without what its namespace may not ask for. The class's is an administrator's. */
export function guarded(own: ProxySpec, ofClass: ProxySpec, namespace: string, settings: Allowed) {
  const proxy = structuredClone(own)
  const refusals: string[] = []
  const { container } = workloadOf(proxy)
  const repository = container?.image?.repository
  const vetted = workloadOf(ofClass).container?.image?.repository
  const refusal = repository && imageRefusal(repository, vetted ? [vetted] : [], settings)
  if (refusal) {
    refusals.push(refusal)
    container.image = undefined
  }
  if (settings.trustedNamespaces.includes(namespace) || settings.trusted?.includes(trustIn(proxy) ?? ''))
    return { proxy, refusals }
  for (const [holder, path, field] of privileged(proxy)) {
    if (!holder || !isSet(holder[field])) continue
    refusals.push(`spec.kubernetes.${path}.${field} needs ${namespace} in the setting nginxGateway.trustedNamespaces`)
    holder[field] = undefined
  }
  return { proxy, refusals }
}
