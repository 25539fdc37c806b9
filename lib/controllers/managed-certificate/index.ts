import {
  isOfKind,
  type AwsPermission,
  type Controller,
  type ControllerDefinition,
  type Installation,
  type KubeObject,
  type Problem,
  type Reader,
  type Site,
} from '../../contract/index.ts'
import { allow, READ } from '../../kube/access.ts'
import { CONFIG_MAP, INGRESS, INGRESS_CLASS } from '../../kube/kinds.ts'
import type { Ingress } from '../../kube/objects.ts'
import { acmCertificateType } from '../../providers/aws/certificate-driver.ts'
import { acmPermissions, route53Permissions } from '../../providers/aws/permissions.ts'
import { computeCertificateType } from '../../providers/gcp/certificate-driver.ts'
import { validationType } from '../../providers/validation-driver.ts'
import { BACKEND_RIGHTS, backendProbe } from '../../routes/backend-probe.ts'
import { GATEWAY } from '../../routes/gateway-api/kinds.ts'
import { all } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { dnsAccessFor, type Sections } from './acme/dns.ts'
import { ACME_RULES, ACME_TYPES, acmeProvider, adviseOnAcme, withoutAcme } from './acme/index.ts'
import { readRequests } from './acme/requests.ts'
import { STATE_CONFIG_MAP, succeedsGke } from './adoption.ts'
import { CERTIFICATE_ARN, PRE_SHARED_CERT } from './annotations.ts'
import { crd } from './crd.ts'
import { desiredState } from './desired-state.ts'
import { namesIn } from './ingresses.ts'
import { migration } from './migration.ts'
import { ignoredOnIngress } from './misspelt.ts'
import { CERTIFICATE_PROBLEMS } from './problems.ts'
import { providersFor } from './providers.ts'
import { validate } from './request.ts'
import { ACME_KEY, certificateKind, NAME, routing } from './routing.ts'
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
      allow((settings.gcp ?? settings.acm) ? [...READ, 'patch'] : READ, INGRESS),
      allow(READ, INGRESS_CLASS),
      ...(settings.acme ? ACME_RULES : []),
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

function create(settings: Settings, { secrets, softDeleteGrace }: Site, sections: Sections): Controller {
  const setup = { settings, softDeleteGrace, providers: providersFor(settings, secrets, sections.cloudflare) }
  const acme = settings.acme && acmeProvider(settings.acme, certificateKind(settings.apiGroup), secrets, sections)
  return {
    drivers: [...Object.values(setup.providers), acme].flatMap((provider) => provider?.drivers ?? []),
    probes: [backendProbe],
    // In a group of its own it is meant to run beside GKE's controller.
    legacyLeases: settings.legacyLeases?.filter((lease) => lease !== GKE_LEASE || settings.apiGroup === GKE_GROUP),
    selectedBy: selectedBy(settings),
    keys: async (kube) => (await all([namespacesInUse(kube, settings), acme?.keys(kube) ?? []])).flat(),
    async desiredState(key, view) {
      if (!key.startsWith(ACME_KEY)) return desiredState(key, view, setup)
      return acme ? acme.desiredState(key.slice(ACME_KEY.length), view) : withoutAcme(view)
    },
    survey: (records, context) => survey(records, context, setup, acme),
    migration: (_records, context) => migration(context, setup),
  }
}

function problemsOf(object: KubeObject, settings: Settings): Problem[] {
  const mayAskAcme = isOfKind(object, GATEWAY) || isOfKind(object, certificateKind(settings.apiGroup))
  const ofAcme = settings.acme && mayAskAcme ? readRequests(object, settings.acme).problems : []
  return [...validate(object, settings), ...ofAcme]
}

function awsPermissions(settings: Settings[], access: 'read' | 'write', clusters: Sections[]): AwsPermission[] {
  const accounts = settings.flatMap(({ acm }) => acm ?? [])
  const regions = unique(accounts.map(({ region }) => region))
  const validates = accounts.some(({ validation }) => validation === 'auto' || validation === 'route53')
  const answers = clusters.some((it) => it.certificates?.acme && 'route53' in dnsAccessFor(it.certificates.acme, it))
  const types = [...(validates ? ['CNAME'] : []), ...(answers ? ['TXT'] : [])]
  return [
    ...(regions.length > 0 ? acmPermissions(regions, access) : []),
    ...(types.length > 0 ? route53Permissions(access, types) : []),
  ]
}

/**
 * Issues certificates from Google Cloud or ACM and attaches them to Ingresses, in place of gke-managed-certs, and from an
 * ACME authority into Secrets.
 */
export const managedCertificates: ControllerDefinition<typeof NAME, Settings, Sections> = {
  name: NAME,
  settings: settingsSchema,
  problems: [CERTIFICATE_PROBLEMS],
  resourceTypes: [
    computeCertificateType,
    acmCertificateType,
    validationType,
    PRE_SHARED_CERT,
    CERTIFICATE_ARN,
    ...ACME_TYPES,
  ],
  awsPermissions,
  configure: (settings, sections) => ({
    routing: routing(settings),
    installation: () => installation(settings),
    validate: (object) => problemsOf(object, settings),
    create: (site) => create(settings, site, sections),
    advise: async (_kube, { secrets }) => (settings.acme ? adviseOnAcme(settings.acme, secrets) : []),
  }),
}
