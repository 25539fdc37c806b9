// What the controllers would say of some manifests, and which hosts those would give.
import {
  isOfKind,
  refName,
  refTo,
  suppressedOn,
  type Catalogue,
  type Chain,
  type ControllerModule,
  type KubeObject,
  type Problem,
  type Site,
} from '../contract/index.ts'
import type { WrittenObject } from '../kube/overlay.ts'
import { parentsOf } from '../routes/gateway-api/attachment.ts'
import { ROUTE_KINDS } from '../routes/gateway-api/kinds.ts'
import type { RouteObject } from '../routes/gateway-api/route-schema.ts'
import { groupBy, unique } from '../support/collections.ts'
import { placed, type Finding } from './findings.ts'
import type { Input } from './manifests.ts'
import { rehearse, type Rehearsal } from './rehearse.ts'
import { routesOf, type Route } from './routes.ts'

export interface Checking {
  modules: ControllerModule[]
  /** Gatehouse's CRDs and classes, which are taken to be in the cluster. */
  installed: WrittenObject[]
  site: Site
  catalogue: Catalogue
  complete: boolean
  suppress: string[]
}

export interface Verdict {
  objects: number
  skipped: number
  suppressed: number
  problems: Finding[]
  /** References to objects that are not in the input. They would be problems if those did not exist. */
  unknown: Finding[]
  routes: Route[]
}

/** A route to a Gateway that does not exist gets no Event, and only its chain says what is wrong. */
function problemsOnlyIn(chains: Chain[], reported: Problem[], catalogue: Catalogue): Problem[] {
  const told = new Set(reported.map(({ code, message }) => `${code} ${message}`))
  return chains.flatMap(({ object, host, links: [first] }) => {
    const { cause, stage } = first ?? {}
    const type = cause && stage === 'object' ? catalogue[cause.code] : undefined
    if (!cause || !type?.missing || told.has(`${cause.code} ${cause.message}`)) return []
    return { ...type, ...cause, reason: cause.code, object: refTo(object), hosts: [host] }
  })
}

function problemsOf(input: Input, modules: ControllerModule[], rehearsal: Rehearsal, catalogue: Catalogue): Problem[] {
  const { problems: reported, chains } = rehearsal
  const ours = new Set(rehearsal.ours.map((object) => refName(refTo(object))))
  function isOthers(name: string): boolean {
    const route = input.sources.get(name)?.manifest as RouteObject
    if (!ROUTE_KINDS.some((kind) => isOfKind(route, kind))) return false
    const parents = parentsOf(route).map((ref) => ({ ...ref, id: refName(ref) }))
    return parents.every(({ id, kind }) => kind === 'Service' || (input.sources.has(id) && !ours.has(id)))
  }
  const keyOf = ({ object, code, field }: Problem) => `${object && refName(object)} ${code} ${field ?? ''}`
  const known = new Set(reported.map(keyOf))
  // A route whose Gateway is elsewhere reaches no controller, and can still be wrong by itself.
  const further = [...input.sources].flatMap(([name, { manifest }]) => {
    const object = {
      ...manifest,
      metadata: { ...manifest.metadata, uid: name, resourceVersion: '', creationTimestamp: '' },
    }
    return isOthers(name) ? [] : modules.flatMap((module) => module.validate(object))
  })
  const all = [
    ...reported,
    ...further.filter((it) => !known.has(keyOf(it))),
    ...problemsOnlyIn(chains, reported, catalogue),
  ]
  const alike = groupBy(
    all.filter(({ transient }) => !transient),
    (problem) => `${keyOf(problem)} ${problem.message}`,
  )
  return [...alike.values()].map((same) => ({
    ...(same[0] as Problem),
    hosts: unique(same.flatMap(({ hosts }) => hosts)),
  }))
}

export async function check(
  input: Input,
  { modules, installed, site, catalogue, complete, suppress }: Checking,
): Promise<Verdict> {
  const { sources } = input
  const rehearsal = await rehearse({
    ...{ cluster: site.cluster, complete },
    controllers: new Map(modules.map((module) => [module.routing.name, module.create(site)])),
    manifests: [...installed, ...[...sources.values()].map(({ manifest }) => manifest)],
  })

  const sourceOf = ({ object }: Pick<Problem, 'object'>) => object && sources.get(refName(object))
  const problems = problemsOf(input, modules, rehearsal, catalogue)
  const findings = problems.flatMap((problem) => {
    const source = sourceOf(problem)
    return source ? placed(problem, source) : []
  })
  function isSuppressed(finding: Finding): boolean {
    const manifest = sourceOf(finding)?.manifest as KubeObject | undefined
    return [...suppress, ...(manifest ? suppressedOn(manifest) : [])].includes(finding.code)
  }
  const every = [...input.findings, ...findings]
  const shown = every
    .filter((finding) => !isSuppressed(finding))
    .sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line)
  const isUnknown = ({ missing }: Pick<Problem, 'missing'>) => !!missing && !complete
  return {
    ...{ objects: sources.size, skipped: input.skipped, suppressed: every.length - shown.length },
    problems: shown.filter((finding) => !isUnknown(finding)),
    unknown: shown.filter(isUnknown),
    routes: routesOf(
      rehearsal.chains,
      problems.filter((it) => !isUnknown(it)),
      problems.filter(isUnknown),
    ),
  }
}
