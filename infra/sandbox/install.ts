import type { AccessRule, ControllerModule } from '../../lib/contract/index.ts'
import { pathOf } from '../../lib/kube/api.ts'
import { SERVICE_ACCOUNT } from '../../lib/kube/kinds.ts'
import { ACCOUNT, installManifests, rightsFor } from '../../lib/manifests/install.ts'
import { inParallel } from '../../lib/support/batches.ts'
import { DAY, SECOND } from '../../lib/support/time.ts'
import type { Applied, Kubectl } from './kubectl.ts'
import { until } from './processes.ts'

async function isGranted(kubectl: Kubectl, user: string, rule: AccessRule, namespace?: string): Promise<boolean> {
  const [resource, subresource] = rule.resources[0]?.split('/') ?? []
  const resourceAttributes = {
    namespace,
    group: rule.apiGroups[0],
    resource,
    subresource,
    verb: rule.verbs.at(-1),
    name: rule.resourceNames?.[0],
  }
  const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews'
  const review = await kubectl.api.request<{ status: { allowed: boolean } }>({
    method: 'POST',
    path,
    body: { spec: { user, resourceAttributes } },
  })
  return review.status.allowed
}

/** Applies exactly what `gatehouse manifests` prints, and returns a token that has those rights and no others. */
export async function install(kubectl: Kubectl, modules: ControllerModule[], namespace: string): Promise<string> {
  await kubectl.apply(...(installManifests(modules, namespace) as Applied[]))
  const user = `system:serviceaccount:${namespace}:${ACCOUNT}`
  const { cluster, byNamespace } = rightsFor(modules, namespace, { optional: true })
  for (const [scope, rules] of [[undefined, cluster] as const, ...byNamespace]) {
    await inParallel(rules, (rule) => until('the roles to take effect', () => isGranted(kubectl, user, rule, scope)))
  }
  const body = { spec: { expirationSeconds: (30 * DAY) / SECOND } }
  const path = pathOf(SERVICE_ACCOUNT, namespace, ACCOUNT, 'token')
  return (await kubectl.api.request<{ status: { token: string } }>({ method: 'POST', path, body })).status.token
}
