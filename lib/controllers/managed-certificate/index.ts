import type { ControllerModule, Installation, Reader } from '../../contract/index.ts'
import { allow, READ } from '../../kube/access.ts'
import { CONFIG_MAP, INGRESS, INGRESS_CLASS } from '../../kube/kinds.ts'
import type { Ingress } from '../../kube/objects.ts'
import type { CloudflareAccess } from '../../providers/cloudflare/api.ts'
import { all } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { crd } from './crd.ts'
import { desire } from './desire.ts'
import { namesIn } from './ingresses.ts'
import { STATE_CONFIG_MAP, succeedsGke } from './inheritance.ts'
import { migration } from './migration.ts'
import { providersFor } from './providers.ts'
import { certificateKind, routing } from './routing.ts'
import { GKE_GROUP, GKE_LEASE, type Settings } from './settings.ts'
import { survey } from './survey.ts'

function installation(settings: Settings): Installation {
  const kind = certificateKind(settings.apiGroup)
  const formerState = { 'kube-system': [allow(['get'], CONFIG_MAP, { names: [STATE_CONFIG_MAP] })] }
  return {
    objects: [crd(settings)],
    clusterRules: [
      allow([...READ, 'patch'], kind),
      allow(['patch'], kind, { subresource: 'status' }),
      allow([...READ, 'patch'], INGRESS),
      allow(READ, INGRESS_CLASS),
    ],
    namespaceRules: succeedsGke(settings) ? formerState : undefined,
  }
}

async function namespacesInUse(kube: Reader, { apiGroup }: Settings): Promise<string[]> {
  const [certificates, ingresses] = await all([kube.list(certificateKind(apiGroup)), kube.list<Ingress>(INGRESS)])
  const naming = ingresses.filter((ingress) => namesIn(ingress, apiGroup).length > 0)
  return unique([...certificates, ...naming].flatMap(({ metadata }) => metadata.namespace ?? []))
}

/** Issues certificates from Google Cloud or ACM and attaches them to Ingresses, in place of gke-managed-certs. */
export function managedCertificates(settings: Settings, cloudflare?: CloudflareAccess): ControllerModule {
  return {
    routing: routing(settings),
    installation: () => installation(settings),
    create({ secrets, softDeleteGrace }) {
      const setup = { settings, softDeleteGrace, providers: providersFor(settings, secrets, cloudflare) }
      return {
        drivers: Object.values(setup.providers).flatMap(({ drivers }) => drivers),
        // In a group of its own it is meant to run beside GKE's controller.
        twinLeases: settings.twinLeases.filter((lease) => lease !== GKE_LEASE || settings.apiGroup === GKE_GROUP),
        keys: (kube) => namespacesInUse(kube, settings),
        desire: (namespace, view) => desire(namespace, view, setup),
        survey: (records, context) => survey(records, context, setup),
        migration: (_records, context) => migration(context, setup),
      }
    },
  }
}
