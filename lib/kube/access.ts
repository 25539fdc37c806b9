import type { AccessRule, Kind } from '../contract/index.ts'

export const READ = ['get', 'list', 'watch']
/** What the in-cluster driver needs, besides reading, to keep an object. */
export const WRITE = ['create', 'patch', 'delete']

export function allow(verbs: string[], kind: Kind, only: { subresource?: string; names?: string[] } = {}): AccessRule {
  return {
    apiGroups: [kind.group],
    resources: [only.subresource ? `${kind.resource}/${only.subresource}` : kind.resource],
    verbs,
    ...(only.names && { resourceNames: only.names }),
  }
}
