import type { AccessRule, Kind } from '../contract/index.ts'
import type { KubeApi } from './api.ts'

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

/** One verb on one resource. */
export interface Right {
  verb: string
  group: string
  resource: string
  subresource?: string
  namespace?: string
  name?: string
}

export function rightsIn({ apiGroups, resources, verbs, resourceNames }: AccessRule, namespace?: string): Right[] {
  const places = apiGroups.flatMap((group) =>
    resources.map((path) => path.split('/')).map(([resource = '', subresource]) => ({ group, resource, subresource })),
  )
  const names = resourceNames ?? [undefined]
  return places.flatMap((place) => verbs.flatMap((verb) => names.map((name) => ({ ...place, verb, namespace, name }))))
}

export async function isGranted(api: KubeApi, resourceAttributes: Right): Promise<boolean> {
  const review = await api.request<{ status: { allowed: boolean } }>({
    method: 'POST',
    path: '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews',
    body: { spec: { resourceAttributes } },
    readOnly: true,
  })
  return review.status.allowed
}
