import { stackName, type BaseConfig, type DispatcherConfig, type FleetConfig } from '../../lib/app/lambda/baked.ts'
import { secretsFor } from '../../lib/app/secrets.ts'
import type { ClusterSettings } from '../../lib/config/cluster.ts'
import { ConfigError } from '../../lib/config/load.ts'
import { certificatesIn } from '../../lib/config/pem.ts'
import { mapSecrets } from '../../lib/config/references.ts'
import type { Config } from '../../lib/config/schema.ts'
import { messageOf, type SecretRef } from '../../lib/contract/index.ts'
import { modulesFor, sectionsIn } from '../../lib/controllers/index.ts'
import { certificateAuthority } from '../../lib/kube/connection.ts'
import { logGroupOf } from '../../lib/triggers/cloudwatch.ts'

export const FUNCTIONS = ['webhook', 'logs', 'worker', 'resync', 'admin'] as const
export type FunctionName = (typeof FUNCTIONS)[number]

/** Whom a secret is for. */
type Purpose = 'hooks' | 'admin' | 'work' | 'notifications'

const PURPOSES: Record<FunctionName, Purpose[]> = {
  webhook: ['hooks'],
  logs: [],
  worker: ['work', 'notifications'],
  resync: ['work'],
  // Plans and the doctor read clusters and clouds; drain and decommission delete from them.
  admin: ['admin', 'work'],
}

export interface Baked {
  config: FleetConfig | DispatcherConfig
  /** The SSM parameters that it names, which are the only ones that the function may read. */
  parameters: string[]
}

export interface Deployment {
  /** With the region and the table settled. */
  config: FleetConfig & { aws: { region: string } }
  functions: Record<FunctionName, Baked>
}

function purposeOf({ clusters, aws }: Config, [top, cluster = '', key = '']: string[]): Purpose | undefined {
  if (top === 'notifications') return top
  if (top !== 'clusters') return aws.adminAuth === 'token' ? 'admin' : undefined
  if (key === 'webhookToken' || key === 'admissionToken') return 'hooks'
  return clusters[cluster]?.outbound ? undefined : 'work'
}

/** A subscription can only be made in the log group's own region and account. */
export function subscribedGroup({ eks }: ClusterSettings, region: string): string | undefined {
  return eks && (eks.auditLog ?? (eks.region === region && !eks.roleArn)) ? logGroupOf(eks.name) : undefined
}

function problemsWith({ clusters, state, aws, adminToken }: Config, region: string): string[] {
  const checks: [wrong: unknown, problem: string][] = [
    [(state.region ?? region) !== region, `state.region: expected the stack's region, ${region}`],
    [aws.adminAuth === 'token' && !adminToken, 'adminToken: expected one, since aws.adminAuth is "token"'],
    ...Object.entries(clusters).flatMap(([name, { inCluster, outbound, eks }]): typeof checks => [
      [inCluster && !outbound, `clusters.${name}.inCluster: Lambda runs in no cluster; add "outbound: true"`],
      [eks?.auditLog && eks.region !== region, `clusters.${name}.eks.auditLog: expected a cluster in ${region}`],
    ]),
  ]
  return checks.flatMap(([wrong, problem]) => (wrong ? [problem] : []))
}

/** An authority's certificate is public, so one in a file is simply taken along. */
async function withAuthorities(config: Config, problems: string[]): Promise<Config['clusters']> {
  const clusters = structuredClone(config.clusters)
  for (const [name, settings] of Object.entries(clusters)) {
    const ref = settings.certificateAuthority
    if (settings.outbound || (typeof ref === 'object' && !('file' in ref))) continue
    try {
      const pem = await certificateAuthority(ref, secretsFor(config))
      settings.certificateAuthority = pem && certificatesIn(pem)
    } catch (error) {
      problems.push(`clusters.${name}.certificateAuthority: ${messageOf(error)}`)
    }
  }
  return clusters
}

function cutDown({ logLevel, baseDirectory, state, aws, clusters }: FleetConfig): DispatcherConfig {
  const forHooks = Object.entries(clusters).map(([name, settings]) => {
    const { webhookToken, admissionToken, pubsub, eks } = settings
    const routings = modulesFor(settings).map(({ routing }) => routing)
    const [sections, logGroup] = [sectionsIn(settings), eks && logGroupOf(eks.name)]
    return [name, { webhookToken, admissionToken, pubsub, routings, sections, logGroup }] as const
  })
  const base: BaseConfig = {
    logLevel,
    baseDirectory,
    state,
    aws: { region: aws.region, stage: aws.stage, metrics: aws.metrics },
  }
  return { ...base, clusters: Object.fromEntries(forHooks) }
}

/** Gives each function the part of the configuration that it needs. It reads no secret, and lets none through. */
export async function bake(source: Config, env = process.env): Promise<Deployment> {
  const region = source.aws.region ?? source.state.region ?? env.AWS_REGION ?? env.AWS_DEFAULT_REGION
  if (!region) throw new ConfigError('aws.region: expected the region to deploy to')
  const problems = problemsWith(source, region)
  const config = {
    ...source,
    baseDirectory: '/',
    listen: { host: '127.0.0.1', port: 0 },
    aws: { ...source.aws, region },
    state: { table: source.state.table ?? stackName(source), endpoint: source.state.endpoint },
    clusters: await withAuthorities(source, problems),
  }
  const prefix = config.aws.parameterPrefix ?? `/gatehouse/${config.aws.stage}`

  function parameterFor(ref: SecretRef, path: string[]): string | undefined {
    if (typeof ref === 'object' && !('file' in ref)) return 'ssm' in ref ? ref.ssm : `${prefix}/${ref.env}`
    const form = typeof ref === 'object' || path.at(-1) === 'kubeconfig' ? 'a file' : 'a secret written out'
    problems.push(
      `${path.join('.')}: expected {ssm: PARAMETER} or {env: NAME}, since ${form} would have to enter the package`,
    )
    return undefined
  }

  function bakeFor(name: FunctionName): Baked {
    const parameters = new Set<string>()
    const own = mapSecrets(config, (ref, path) => {
      const purpose = purposeOf(config, path)
      if (!purpose || !PURPOSES[name].includes(purpose)) return undefined
      if (typeof ref === 'string' && path.at(-1) === 'certificateAuthority') return ref
      const ssm = parameterFor(ref, path)
      if (ssm === undefined) return undefined
      parameters.add(ssm)
      return { ssm }
    })
    return { config: PURPOSES[name].includes('work') ? own : cutDown(own), parameters: [...parameters] }
  }

  const functions = Object.fromEntries(FUNCTIONS.map((name) => [name, bakeFor(name)])) as Deployment['functions']
  if (problems.length > 0) throw new ConfigError([...new Set(problems)].join('\n'))
  return { config, functions }
}
