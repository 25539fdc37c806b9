import { asFailure, type AccessRule, type Kind } from '../../contract/index.ts'
import type { Target } from '../../engine/index.ts'
import { isGranted, rightsIn, type Right } from '../../kube/access.ts'
import type { KubeApi } from '../../kube/api.ts'
import { CRD, kindOf } from '../../kube/kinds.ts'
import { Snapshot } from '../../kube/snapshot.ts'
import { rightsFor } from '../../manifests/install.ts'
import { definitionsIn, officialAmong, type Definition } from '../../manifests/official.ts'
import { inParallel } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { canonical } from '../../support/hash.ts'
import { counted } from '../../support/text.ts'
import { watchedKind } from '../clusters.ts'
import { failed, firstFew, passed, warned, type Verdict } from './checks.ts'

const reinstall = (cluster: string, flags = ''): string =>
  `gatehouse manifests --config FILE --cluster ${cluster}${flags} | kubectl apply --server-side -f -`

const inWords = ({ verb, resource, subresource, name, namespace }: Right): string =>
  [verb, subresource ? `${resource}/${subresource}` : resource, name, namespace && `in ${namespace}`]
    .filter(Boolean)
    .join(' ')

const eachRight = (everywhere: AccessRule[], byNamespace: Iterable<[string, AccessRule[]]>): Right[] => [
  ...everywhere.flatMap((rule) => rightsIn(rule)),
  ...[...byNamespace].flatMap(([name, rules]) => rules.flatMap((rule) => rightsIn(rule, name))),
]

async function deniedOf(api: KubeApi, rights: Right[]): Promise<string[]> {
  const granted = await inParallel(rights, (right) => isGranted(api, right))
  return rights.filter((_, i) => !granted[i]).map(inWords)
}

/** Asks the API server about every right that `gatehouse manifests` grants. */
export async function checkRights(targets: [Target, ...Target[]], namespace: string): Promise<Verdict> {
  const [{ api, cluster }] = targets
  const modules = targets.map(({ module }) => module)
  const needed = rightsFor(modules, namespace)
  const rights = eachRight(needed.cluster, needed.byNamespace)
  const denied = await deniedOf(api, rights)
  if (denied.length > 0) return failed(`not allowed to ${firstFew(denied)}`, reinstall(cluster))

  const optional = modules
    .flatMap((module) => module.installation(namespace).optional ?? [])
    .map(({ purpose, clusterRules, namespaceRules = {} }) => {
      return { purpose, rights: eachRight(clusterRules, Object.entries(namespaceRules)) }
    })
  const lacking = await inParallel(optional, async ({ purpose, rights }) => {
    const denied = await deniedOf(api, rights)
    return denied.length > 0 ? [`not allowed to ${firstFew(denied)}, which it needs ${purpose}`] : []
  })
  const warnings = unique(lacking.flat())
  if (warnings.length > 0) return warned(warnings.join('; '), reinstall(cluster))
  const granted = unique([...rights, ...optional.flatMap((own) => own.rights)].map(canonical))
  return passed(`all ${granted.length} rights are granted`)
}

function kindDefinedBy({ spec: { group, names, versions } }: Definition): Kind {
  return kindOf(`${group}/${versions.find(({ served }) => served)?.name ?? ''}`, names.kind, names.plural)
}

/** A CRD that lacks the annotations of ours is someone else's. Our role may read few of them, and the rest pass. */
async function isForeign(snapshot: Snapshot, { metadata: { name, annotations } }: Definition): Promise<boolean> {
  if (!annotations) return false
  const live = await snapshot.get(CRD, undefined, name).catch((error: unknown) => {
    if (asFailure(error).status !== 403) throw error
  })
  return !!live && Object.entries(annotations).some(([key, value]) => live.metadata.annotations?.[key] !== value)
}

/** Whether the cluster serves our custom resources, and has the classes that point at us. */
export async function checkDefinitions(target: Target, namespace: string): Promise<Verdict> {
  const snapshot = new Snapshot(target.api)
  const installation = target.module.installation(namespace)
  const classes = (installation.objects as Pick<Definition, 'kind' | 'metadata'>[]).flatMap(({ kind, metadata }) => {
    const watched = kind.endsWith('Class') ? watchedKind([target], kind) : undefined
    return watched ? [{ kind: watched, name: metadata.name }] : []
  })
  const definitions = definitionsIn(installation)
  const theirs = await inParallel(definitions, (definition) => isForeign(snapshot, definition))
  const annotated = definitions.filter((_, i) => theirs[i]).map(({ metadata }) => metadata.name)
  const replaced = unique([...annotated, ...(await officialAmong(target.api, installation))])
  const keepTheirs =
    replaced.length > 0 ? `switch our CRDs off in clusters.${target.cluster}.${target.name}, then ` : ''
  const apply = `${keepTheirs}${reinstall(target.cluster)}`
  const defined = definitions
    .map(kindDefinedBy)
    .filter(({ kind }) => !installation.optionalKinds?.some((optional) => optional.kind === kind))
  const kinds = [...defined, ...classes.map(({ kind }) => kind)]
  const served = await inParallel(kinds, (kind) => snapshot.serves(kind))
  const unserved = kinds.filter((_, i) => !served[i])
  if (unserved.length > 0) {
    const foreign = unserved.find(({ kind }) => !defined.some((ours) => ours.kind === kind))
    // kubectl cannot create a class in the same call as its CRD.
    const ownFirst = classes.some(({ kind }) => unserved.includes(kind)) && replaced.length === 0
    const first = foreign ? `install the CRDs of ${foreign.group}` : ownFirst && reinstall(target.cluster, ' --crds')
    const fix = first ? `${first}, then ${apply}` : apply
    return failed(`the cluster does not serve ${firstFew(unserved.map(({ kind }) => kind))}`, fix)
  }
  if (replaced.length > 0) return warned(`our CRDs would replace the cluster's own ${firstFew(replaced)}`, apply)
  const live = await inParallel(classes, ({ kind, name }) => snapshot.get(kind, undefined, name))
  const missing = classes.filter((_, i) => !live[i]).map(({ kind, name }) => `${kind.kind} ${name}`)
  if (missing.length > 0) return warned(`there is no ${firstFew(missing)}`, apply)
  return passed(
    [
      `${counted(defined.length, 'CRD')} needed`,
      ...classes.map(({ kind, name }) => `${kind.kind} ${name} exists`),
    ].join(', '),
  )
}
