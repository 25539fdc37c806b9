import { stringify } from 'yaml'
import type { ClusterSettings } from '../config/cluster.ts'
import { readTextFile } from '../config/files.ts'
import { certificatesIn } from '../config/pem.ts'
import type { Config } from '../config/schema.ts'
import { url } from '../config/values.ts'
import { messageOf, type SecretRef } from '../contract/index.ts'
import { modulesFor } from '../controllers/index.ts'
import { KubeApi } from '../kube/api.ts'
import { CRD } from '../kube/kinds.ts'
import { admissionWebhook, type HookAddress } from '../manifests/admission.ts'
import { AUDIT_FLAGS, auditPolicy, kubeconfigFor } from '../manifests/audit.ts'
import { installManifests } from '../manifests/install.ts'
import { definitionsIn, officialAmong, type Definition } from '../manifests/official.ts'
import { all } from '../support/batches.ts'
import { clusterNamed } from './clusters.ts'
import { connectionTo } from './connection.ts'
import { directly } from './dispatcher.ts'
import { secretsFor } from './secrets.ts'

export interface ManifestRequest {
  cluster: string
  crds?: boolean
  auditPolicy?: boolean
  auditWebhook?: boolean
  admissionWebhook?: boolean
  /** Where the API server reaches the hooks. */
  url?: string
  caFile?: string
}

const API_SERVER_FLAGS = [
  '--audit-policy-file=<the output of --audit-policy>',
  '--audit-webhook-config-file=<this file>',
  ...AUDIT_FLAGS,
]

/** Kubernetes reads YAML 1.1, where an unquoted `on` or `y` is a boolean. */
const asYaml = (objects: object[]): string =>
  objects
    .map((object) => stringify(object, { aliasDuplicateObjects: false, lineWidth: 0, compat: 'yaml-1.1' }))
    .join('---\n')

const commented = (lines: string[]): string => lines.map((line) => `# ${line}\n`).join('')

async function authorityIn(file: string): Promise<string> {
  try {
    return certificatesIn(await readTextFile(file))
  } catch (cause) {
    throw new Error(`--ca-file: ${messageOf(cause)}`, { cause })
  }
}

async function hookAddress(request: ManifestRequest, route: string): Promise<HookAddress> {
  const base = url.safeParse(request.url).data
  if (!base?.startsWith('https://'))
    throw new Error('Give --url, the https:// address at which the API server reaches Gatehouse')
  return {
    url: `${base}/hooks/${request.cluster}/${route}`,
    certificateAuthority: request.caFile && (await authorityIn(request.caFile)),
  }
}

/** Of a list that is being rotated, the first is the one to hand out. */
function firstToken(config: Config, cluster: string, tokens: SecretRef[] | undefined): Promise<string> {
  if (!tokens?.[0]) throw new Error(`clusters.${cluster} has no webhookToken`)
  return secretsFor(config).read(tokens[0])
}

const watchedIn = (settings: ClusterSettings) => modulesFor(settings).flatMap(({ routing }) => routing.watches)

/** The CRDs to leave out, because the cluster has the official ones. If it cannot be asked, the user is told to look. */
async function officialCrds(config: Config, cluster: string, remark: (line: string) => void): Promise<string[]> {
  const settings = clusterNamed(config, cluster)
  const secrets = secretsFor(config)
  const found = modulesFor(settings).map(async (module) => {
    const installation = module.installation(settings.namespace)
    if (!installation.crdSetting || definitionsIn(installation).length === 0) return []
    const setting = `clusters.${cluster}.${module.routing.name}.${installation.crdSetting}`
    const api = new KubeApi(connectionTo(settings, secrets), directly)
    try {
      const official = await officialAmong(api, installation)
      if (official.length > 0) remark(`Left out, because the cluster has the official CRDs: ${official.join(', ')}`)
      return official
    } catch (error) {
      remark(
        `Warning: these CRDs replace any official ones of the same names. If the cluster has those, switch ours off in ${setting}.`,
      )
      remark(`The cluster could not be asked: ${secrets.redact(messageOf(error))}`)
      return []
    } finally {
      await api.close()
    }
  })
  return (await all(found)).flat()
}

/** What `gatehouse manifests` prints. Only the two webhooks need a secret, or hold one. */
export async function manifestsFor(
  config: Config,
  request: ManifestRequest,
  remark: (line: string) => void = () => undefined,
): Promise<string> {
  const settings = clusterNamed(config, request.cluster)
  if (request.auditPolicy) return asYaml([auditPolicy(watchedIn(settings))])
  if (request.auditWebhook) {
    const { url: server, certificateAuthority } = await hookAddress(request, 'audit')
    const token = await firstToken(config, request.cluster, settings.webhookToken)
    const advice = [
      'This file holds a token. Start kube-apiserver with:',
      ...API_SERVER_FLAGS.map((flag) => `  ${flag}`),
    ]
    return commented(advice) + asYaml([kubeconfigFor({ server, token, certificateAuthority })])
  }
  if (request.admissionWebhook) {
    const address = await hookAddress(request, 'admission')
    const token = await firstToken(config, request.cluster, settings.admissionToken ?? settings.webhookToken)
    if (token.split('/').some((segment) => /^\.{0,2}$/.test(segment)))
      throw new Error('The API server would tidy the slashes in this token away; use one of letters and digits')
    const webhook = admissionWebhook(watchedIn(settings), {
      ...address,
      url: `${address.url}/${encodeURIComponent(token)}`,
    })
    return commented(['The URL holds a token: keep this out of Git.']) + asYaml([webhook])
  }
  const official = await officialCrds(config, request.cluster, remark)
  const objects = installManifests(modulesFor(settings), settings.namespace, settings.rbacUsers) as Definition[]
  return asYaml(
    objects.filter(({ kind, metadata }) => (kind === CRD.kind ? !official.includes(metadata.name) : !request.crds)),
  )
}
