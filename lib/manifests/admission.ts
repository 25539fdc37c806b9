import { concerns, MANAGER, type Kind } from '../contract/index.ts'
import { SECRET } from '../kube/kinds.ts'
import { groupBy, unique } from '../support/collections.ts'

/** Writers wait for the webhook, so this is what an outage of ours adds to each write. It leaves room for a cold start. */
const TIMEOUT_SECONDS = 3

export interface HookAddress {
  url: string
  /** PEM. Without it the API server uses its system's authorities. */
  certificateAuthority?: string
}

/** A webhook that never denies, and never matches Secrets, whose content it would be sent. */
export function admissionWebhook(watched: Kind[], { url, certificateAuthority }: HookAddress): object {
  const matched = watched.filter((kind) => !concerns(kind, SECRET))
  const rules = [...groupBy(matched, ({ group }) => group)].map(([group, kinds]) => ({
    apiGroups: [group],
    apiVersions: ['*'],
    operations: ['CREATE', 'UPDATE', 'DELETE'],
    resources: unique(kinds.flatMap(({ resource }) => [resource, `${resource}/status`, `${resource}/scale`])),
  }))
  const webhook = {
    name: 'changes.gatehouse.internal',
    admissionReviewVersions: ['v1'],
    failurePolicy: 'Ignore',
    sideEffects: 'NoneOnDryRun',
    timeoutSeconds: TIMEOUT_SECONDS,
    clientConfig: {
      url,
      ...(certificateAuthority && { caBundle: Buffer.from(certificateAuthority).toString('base64') }),
    },
    rules,
    matchConditions: [
      {
        name: 'not-our-own-write',
        expression: `!has(request.options) || !has(request.options.fieldManager) || request.options.fieldManager != '${MANAGER}'`,
      },
    ],
  }
  return {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: MANAGER },
    webhooks: [webhook],
  }
}
