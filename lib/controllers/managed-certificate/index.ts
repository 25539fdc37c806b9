import type {
  AwsPermission,
  Controller,
  ControllerDefinition,
  Installation,
  Reader,
  Site,
} from '../../contract/index.ts'
import { allow, READ } from '../../kube/access.ts'
import { CONFIG_MAP, INGRESS, INGRESS_CLASS } from '../../kube/kinds.ts'
import type { Ingress } from '../../kube/objects.ts'
import { acmCertificateType } from '../../providers/aws/certificate-driver.ts'
import { acmPermissions, route53Permissions } from '../../providers/aws/permissions.ts'
import type { CloudflareAccess } from '../../providers/cloudflare/api.ts'
import { computeCertificateType } from '../../providers/gcp/certificate-driver.ts'
import { validationType } from '../../providers/validation-driver.ts'
import { BACKEND_RIGHTS, backendProbe } from '../../routes/backend-probe.ts'
import { all } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { STATE_CONFIG_MAP, succeedsGke } from './adoption.ts'
import { CERTIFICATE_ARN, PRE_SHARED_CERT } from './annotations.ts'
import { crd } from './crd.ts'
import { desiredState } from './desired-state.ts'
import { namesIn } from './ingresses.ts'
import { migration } from './migration.ts'
import { ignoredOnIngress } from './misspelt.ts'
import { providersFor } from './providers.ts'
import { validate } from './request.ts'
import { certificateKind, NAME, routing } from './routing.ts'
import { GKE_GROUP, GKE_LEASE, selectedBy, settingsSchema, type Settings } from './settings.ts'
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
    optional: [BACKEND_RIGHTS],
    namespaceRules: succeedsGke(settings) ? formerState : undefined,
  }
}

async function namespacesInUse(kube: Reader, { apiGroup }: Settings): Promise<string[]> {
  const [certificates, ingresses] = await all([kube.list(certificateKind(apiGroup)), kube.list<Ingress>(INGRESS)])
  const naming = ingresses.filter(
    (ingress) => namesIn(ingress, apiGroup).length + ignoredOnIngress(ingress, apiGroup).length > 0,
  )
  return unique([...certificates, ...naming].flatMap(({ metadata }) => metadata.namespace ?? []))
}

function create(settings: Settings, { secrets, softDeleteGrace }: Site, cloudflare?: CloudflareAccess): Controller {
  const setup = { settings, softDeleteGrace, providers: providersFor(settings, secrets, cloudflare) }
  return {
    drivers: Object.values(setup.providers).flatMap(({ drivers }) => drivers),
    probes: [backendProbe],
    // In a group of its own it is meant to run beside GKE's controller.
    legacyLeases: settings.legacyLeases?.filter((lease) => lease !== GKE_LEASE || settings.apiGroup === GKE_GROUP),
    selectedBy: selectedBy(settings),
    keys: (kube) => namespacesInUse(kube, settings),
    desiredState: (namespace, view) => desiredState(namespace, view, setup),
    survey: (records, context) => survey(records, context, setup),
    migration: (_records, context) => migration(context, setup),
  }
}

function awsPermissions(clusters: Settings[], access: 'read' | 'write'): AwsPermission[] {
  const accounts = clusters.flatMap(({ acm }) => acm ?? [])
  if (accounts.length === 0) return []
  const usesRoute53 = accounts.some(({ validation }) => validation === 'auto' || validation === 'route53')
  const regions = unique(accounts.map(({ region }) => region))
  return [...acmPermissions(regions, access), ...(usesRoute53 ? route53Permissions(access) : [])]
}

/** Issues certificates from Google Cloud or ACM and attaches them to Ingresses, in place of gke-managed-certs. */
export const managedCertificates: ControllerDefinition<typeof NAME, Settings, { cloudflare?: CloudflareAccess }> = {
  name: NAME,
  settings: settingsSchema,
  resourceTypes: [computeCertificateType, acmCertificateType, validationType, PRE_SHARED_CERT, CERTIFICATE_ARN],
  awsPermissions,
  configure: (settings, { cloudflare }) => ({
    routing: routing(settings),
    installation: () => installation(settings),
    validate: (object) => validate(object, settings),
    create: (site) => create(settings, site, cloudflare),
  }),
}
