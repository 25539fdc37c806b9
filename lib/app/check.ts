// Wires a cluster's configuration to `check` and `plan -f`.
import { check, type Verdict } from '../check/check.ts'
import { readDocuments } from '../check/files.ts'
import { FILE_PROBLEMS } from '../check/findings.ts'
import { manifestsIn } from '../check/manifests.ts'
import type { Config } from '../config/schema.ts'
import type { Catalogue, Secrets } from '../contract/index.ts'
import { CATALOGUES, modulesFor } from '../controllers/index.ts'
import { CONFIG_MAP, NAMESPACE, SECRET } from '../kube/kinds.ts'
import type { WrittenObject } from '../kube/overlay.ts'
import { SPEC_PROBLEMS } from '../routes/gateway-api/problems.ts'
import { ROUTE_PROBLEMS } from '../routes/problems.ts'
import { nearest } from '../support/spelling.ts'
import { clusterNamed } from './clusters.ts'

export const ALL_CATALOGUES: Catalogue[] = [FILE_PROBLEMS, ROUTE_PROBLEMS, SPEC_PROBLEMS, ...CATALOGUES]

export interface CheckRequest {
  cluster?: string
  namespace?: string
  complete?: boolean
  suppress?: string[]
}

/** A controller puts some secrets into the objects that it makes, and those are never written. */
const NO_SECRETS: Secrets = {
  read: () => Promise.resolve('unread'),
  path: String,
  conceal: () => undefined,
  redact: String,
}

async function read(config: Config, paths: string[], request: CheckRequest) {
  const names = Object.keys(config.clusters)
  const cluster = request.cluster ?? (names.length === 1 ? names[0] : undefined)
  if (cluster === undefined)
    throw new Error(`Name a cluster with --cluster: ${names.join(', ') || 'there is none yet'}`)
  const settings = clusterNamed(config, cluster)
  const modules = modulesFor(settings)
  const kinds = [NAMESPACE, CONFIG_MAP, SECRET, ...modules.flatMap(({ routing }) => routing.watches)]
  const installed = modules.flatMap((module) => module.installation(settings.namespace).objects) as WrittenObject[]
  const input = manifestsIn(await readDocuments(paths), { kinds, installed, namespace: request.namespace ?? 'default' })
  // A template that fails before the pipe leaves nothing, which must not pass.
  if (input.sources.size + input.findings.length + input.skipped === 0)
    throw new Error(`There is no Kubernetes object in ${paths.join(', ')}`)
  return { cluster, settings, modules, installed, input }
}

export async function checkFiles(config: Config, paths: string[], request: CheckRequest): Promise<Verdict> {
  const { complete = false, suppress = [] } = request
  const catalogue = Object.fromEntries(ALL_CATALOGUES.flatMap((own) => Object.entries(own)))
  const code = suppress.find((it) => !Object.hasOwn(catalogue, it))
  if (code !== undefined) {
    const meant = nearest(code, Object.keys(catalogue))
    throw new Error(`--suppress: there is no code ${code}${meant ? `; did you mean ${meant}?` : ''}`)
  }
  const { cluster, settings, modules, installed, input } = await read(config, paths, request)
  const site = { cluster, namespace: settings.namespace, softDeleteGrace: config.softDeleteGrace, secrets: NO_SECRETS }
  return check(input, { modules, installed, site, catalogue, complete, suppress })
}

/** A plan of only the documents that could be read would not be the plan that was asked for. */
export async function overlayFor(
  config: Config,
  paths: string[],
  request: CheckRequest,
): Promise<{ cluster: string; manifests: WrittenObject[] }> {
  const { cluster, input } = await read(config, paths, request)
  const errors = input.findings.filter(({ severity }) => severity === 'error')
  if (errors.length > 0)
    throw new Error(errors.map(({ file, line, message }) => `${file}:${line}: ${message}`).join('\n'))
  return { cluster, manifests: [...input.sources.values()].map(({ manifest }) => manifest) }
}
