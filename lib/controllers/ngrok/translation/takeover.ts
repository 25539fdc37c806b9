// What `import` records and says about the Ingresses and Services that the operator translated.
import {
  changeOfMeaning,
  isTerminating,
  unsupported,
  type Context,
  type Finding,
  type Problem,
  type Reader,
  type Seed,
} from '../../../contract/index.ts'
import { SERVICE } from '../../../kube/kinds.ts'
import type { Service } from '../../../kube/objects.ts'
import { DEFAULT_BACKEND } from '../../../routes/ingress.ts'
import { all } from '../../../support/batches.ts'
import { unique } from '../../../support/collections.ts'
import type { Endpoint } from '../endpoint-domain.ts'
import { isError } from '../problems.ts'
import { INGRESSES, keyFor } from '../routing.ts'
import type { IngressSettings } from '../settings.ts'
import { endpointName, isTheOperators, nameOf } from './endpoint-object-driver.ts'
import type { Retained } from './generated.ts'
import type { Claim, Host } from './hosts.ts'
import { translateIngresses } from './ingresses.ts'
import { sourceProblem } from './problems.ts'
import { recordFor } from './rollout.ts'
import { isOfOurClass, readService } from './service-source.ts'
import { generatedFor } from './service.ts'

interface Takeover {
  findings: Finding[]
  seeds: Seed[]
  /** The UIDs of the objects that are ours to translate. */
  translated: Set<string>
}

const seedsFor = (key: string, inherited: Retained[]): Seed[] =>
  [...new Map(inherited.map((it) => [it.live, it])).values()]
    .filter(({ live }) => isTheOperators(live))
    .map(({ live, owner }) => ({
      ...recordFor(live, owner),
      key,
      outputs: { uid: live.metadata.uid },
      origin: 'adopted',
    }))

/** The operator compares the start of a request's path with the text, where Kubernetes compares whole segments. */
function prefixChange({ source, host, field, written, match }: Claim): Problem[] {
  if (match.exact || match.path === '' || field === DEFAULT_BACKEND) return []
  const change = written === match.path ? `no longer matches ${written}x` : `now matches ${match.path} too`
  return [sourceProblem('PathMeaningChanged', source.ingress, `${host}${written} ${change}`, { field, hosts: [host] })]
}

function changesTo({ name, leader, paths, live, refusal }: Host): Problem[] {
  if (live.some(isTheOperators)) return paths.flatMap(prefixChange)
  if (live.length > 0 || refusal) return []
  return [
    sourceProblem('NewlyPublished', leader.ingress, `${name} has no endpoint, and will get one`, { hosts: [name] }),
  ]
}

async function ofIngresses(kube: Reader, settings: IngressSettings): Promise<Takeover> {
  const { ours, sources, hosts, existing, endpoints, retained, abandoned } = await translateIngresses(kube, settings)
  const owners = new Map(endpoints.map((it) => [endpointName(it), it.owner]))
  const wanted = existing.generated.flatMap((live) => {
    const owner = owners.get(nameOf(live))
    return owner ? { live, owner } : []
  })
  const inherited = [...abandoned, ...retained, ...wanted]
  const taken = new Set(inherited.map(({ live }) => live))
  const leftBehind = (live: Endpoint) =>
    sourceProblem(
      'EndpointLeftBehind',
      live,
      'The operator generated it, but no Ingress calls for it: it stays as it is',
    )
  const errors = unique([...sources, ...hosts].flatMap(({ problems }) => problems.filter(isError)))
  const changes = [
    ...hosts.flatMap(changesTo),
    ...existing.generated.filter((live) => isTheOperators(live) && !taken.has(live)).map(leftBehind),
  ]
  return {
    findings: [...errors.map(unsupported), ...changes.map(changeOfMeaning)],
    seeds: seedsFor(INGRESSES, inherited),
    translated: new Set(ours.map(({ metadata }) => metadata.uid)),
  }
}

async function ofService(kube: Reader, service: Service): Promise<Takeover> {
  const { namespace = '', name, uid } = service.metadata
  const [{ problems, ranges }, generated] = await all([
    readService(kube, service),
    generatedFor(kube, { namespace, name }, service),
  ])
  const message = `The operator ignored its source ranges; now only ${ranges.join(', ')} can connect`
  const isNarrowed = ranges.length > 0 && generated.some(isTheOperators)
  const findings = [
    ...problems.filter(isError).map(unsupported),
    ...(isNarrowed ? [changeOfMeaning(sourceProblem('SourceRangesEnforced', service, message))] : []),
  ]
  return {
    findings: isTerminating(service) ? [] : findings,
    seeds: seedsFor(
      keyFor(SERVICE, service.metadata),
      generated.map((live) => ({ live, owner: service })),
    ),
    translated: new Set([uid]),
  }
}

export async function takeover({ kube }: Context, settings: IngressSettings | undefined): Promise<Takeover> {
  const services = settings ? (await kube.list<Service>(SERVICE)).filter((it) => isOfOurClass(it, settings)) : []
  const parts = settings ? await all([ofIngresses(kube, settings), ...services.map((it) => ofService(kube, it))]) : []
  return {
    findings: parts.flatMap(({ findings }) => findings),
    seeds: parts.flatMap(({ seeds }) => seeds),
    translated: new Set(parts.flatMap(({ translated }) => [...translated])),
  }
}
