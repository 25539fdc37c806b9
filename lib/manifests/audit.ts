import type { Kind } from '../contract/index.ts'
import { groupBy, unique } from '../support/collections.ts'
import { WRITE_VERBS } from '../triggers/audit.ts'

/** Without the first, the API server holds a batch back for 30 seconds. */
export const AUDIT_FLAGS = ['--audit-webhook-batch-max-wait=10ms', '--audit-webhook-batch-throttle-enable=false']

/** Writes to the watched kinds, at the Metadata level: no object's content ever leaves the cluster this way. */
export function auditPolicy(watched: Kind[]): object {
  const resources = [...groupBy(watched, ({ group }) => group)].map(([group, kinds]) => ({
    group,
    resources: unique(kinds.flatMap(({ resource }) => [resource, `${resource}/*`])),
  }))
  return {
    apiVersion: 'audit.k8s.io/v1',
    kind: 'Policy',
    omitStages: ['RequestReceived'],
    rules: [...(resources.length > 0 ? [{ level: 'Metadata', verbs: WRITE_VERBS, resources }] : []), { level: 'None' }],
  }
}

export function kubeconfigFor({
  server,
  token,
  certificateAuthority,
}: {
  server: string
  token: string
  certificateAuthority?: string
}): object {
  const authority = certificateAuthority && {
    'certificate-authority-data': Buffer.from(certificateAuthority).toString('base64'),
  }
  return {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'gatehouse', cluster: { server, ...authority } }],
    users: [{ name: 'gatehouse', user: { token } }],
    contexts: [{ name: 'gatehouse', context: { cluster: 'gatehouse', user: 'gatehouse' } }],
    'current-context': 'gatehouse',
  }
}
