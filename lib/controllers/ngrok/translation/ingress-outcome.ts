// What is said about each Ingress: its status, its Problems, and a chain for each of its hosts.
import {
  causeFrom,
  isTerminating,
  linkUnless,
  objectLink,
  type Chain,
  type DesiredState,
  type Link,
  type Problem,
  type Reader,
  type Records,
  type Report,
} from '../../../contract/index.ts'
import { INGRESS } from '../../../kube/kinds.ts'
import type { Ingress } from '../../../kube/objects.ts'
import { backendLinkFor } from '../../../routes/backend-probe.ts'
import { addressesOfIngress, statusWithAddresses } from '../../../routes/ingress.ts'
import { hostsIn } from '../../../routes/problems.ts'
import { all } from '../../../support/batches.ts'
import { groupBy, unique } from '../../../support/collections.ts'
import type { Domain } from '../crds.ts'
import { DOMAIN } from '../kinds.ts'
import { isError, warningsIn } from '../problems.ts'
import { endpointName, nameOf } from './endpoint-object-driver.ts'
import { hostOf } from './generated.ts'
import type { Existing, Host } from './hosts.ts'
import { namesPolicy, type Path, type Source } from './ingress-source.ts'
import type { Layout } from './layout.ts'
import {
  addressFor,
  addressOf,
  failureOf,
  troubleWith,
  unpublishedLinks,
  writtenLinks,
  type Involved,
} from './outcome.ts'
import { endpointId } from './rollout.ts'

interface Translation extends Layout {
  sources: Source[]
  hosts: Host[]
  existing: Existing
}

/** What one Ingress gets on one of its hosts. */
interface Share {
  source: Source
  name: string
  refusal?: Problem
  /** An earlier version serves. */
  isKept: boolean
  endpoints: Involved[]
  problems: Problem[]
}

function sharesIn({ sources, hosts, endpoints, retained, existing }: Translation): Share[] {
  const live = new Map(existing.generated.map((it) => [nameOf(it), it]))
  const named = new Map(hosts.map((host) => [host.name, host]))
  const wanted = groupBy(
    endpoints.flatMap((it) => it.provenance.serves.map((served) => ({ ...served, ...it, source: served.name }))),
    ({ host, source }) => `${host} ${source}`,
  )
  const staying = new Set(retained.map((it) => it.live))
  return sources.flatMap((source) =>
    hostsIn(source.ingress).map((name) => {
      const { metadata } = source.ingress
      const host = named.get(name)
      const excluded = host?.excluded.get(source)
      const kept = excluded ? [] : (host?.live.filter((it) => staying.has(it)) ?? [])
      const own = excluded ? [] : (wanted.get(`${name} ${metadata.name}`) ?? [])
      const contested = host?.problems.filter(({ object }) => object?.uid === metadata.uid) ?? []
      return {
        ...{ source, name, isKept: kept.length > 0 },
        refusal: excluded ?? host?.refusal,
        endpoints: [...kept.map(nameOf), ...own.map(endpointName)].map((it) => ({ name: it, live: live.get(it) })),
        problems: [...source.problems.filter((problem) => problem.hosts.includes(name)), ...contested],
      }
    }),
  )
}

function pathLink(ingress: Ingress, { ref, problem }: Path): Link {
  if (namesPolicy(ref)) return linkUnless({ stage: 'policy', label: 'Traffic policy', name: ref.name }, problem)
  const link = backendLinkFor(ingress, ref)
  return problem ? { ...link, probe: undefined, state: 'failing', cause: causeFrom(problem) } : link
}

function chainOf({ source, name, refusal, isKept, endpoints, problems }: Share, records: Records): Chain {
  const { ingress, options } = source
  if (refusal?.code === 'HostTaken') {
    // Whatever has the host serves it, so this must not count as an outage.
    const links = [linkUnless(objectLink(ingress))]
    return { host: name, object: ingress, links, warnings: [refusal.message], unrouted: causeFrom(refusal) }
  }
  const paths = source.paths.filter(({ host }) => host === name)
  const pathless = paths.length === 0 ? problems.find(isError) : undefined
  return {
    ...{ host: name, object: ingress, warnings: warningsIn(problems) },
    links: [
      ...writtenLinks(ingress, options, refusal, isKept),
      ...(refusal ? [] : paths.map((path) => pathLink(ingress, path))),
      ...(isKept ? [] : unpublishedLinks(endpoints, records)),
    ],
    unrouted: pathless && causeFrom(pathless),
  }
}

async function statusFor(kube: Reader, ingress: Ingress, shares: Share[]): Promise<object | undefined> {
  const fronts = shares.flatMap(({ name, endpoints }) =>
    endpoints.flatMap(({ live }) => (live && hostOf(live) === name ? live : [])),
  )
  const found = await all(fronts.map((front) => addressFor(kube, front, addressesOfIngress(ingress))))
  const hostnames = unique(found.filter((hostname) => hostname !== undefined)).sort()
  return statusWithAddresses(hostnames.map((hostname) => ({ hostname })))
}

function problemsOf({ ingress, problems }: Source, shares: Share[], records: Records): Problem[] {
  const ofHosts = shares.flatMap(({ name, problems: own, endpoints }) => [
    ...own,
    ...endpoints.flatMap((it) => [
      ...failureOf(ingress, records.get(endpointId(it.name))),
      ...troubleWith(ingress, name, it.live),
    ]),
  ])
  return unique([...problems, ...ofHosts])
}

/** An Ingress that has changed its class keeps whatever address its new controller has given it. */
async function withdrawal(kube: Reader, ingress: Ingress): Promise<Report[]> {
  if (isTerminating(ingress) || addressesOfIngress(ingress).length === 0) return []
  const domains = await kube.list<Domain>(DOMAIN, { namespace: ingress.metadata.namespace })
  const ours = [
    ...hostsIn(ingress).map((host) => addressOf(host)),
    ...domains.map((domain) => addressOf(domain.spec?.domain ?? '', domain)),
  ]
  const others = addressesOfIngress(ingress).filter(({ hostname = '' }) => !ours.includes(hostname))
  return [{ kind: INGRESS, object: ingress, status: statusWithAddresses(others) }]
}

/** `foreign` are the Ingresses of other classes that have our finalizer. Only those on record were ever ours. */
export async function ingressOutcome(
  kube: Reader,
  translation: Translation,
  foreign: Ingress[],
): Promise<Pick<DesiredState, 'report' | 'hosts'>> {
  const shares = sharesIn(translation)
  const bySource = groupBy(shares, ({ source }) => source)
  const sharesOf = (source: Source) => bySource.get(source) ?? []
  const [statuses, withdrawals] = await all([
    all(translation.sources.map((source) => statusFor(kube, source.ingress, sharesOf(source)))),
    all(foreign.map((ingress) => withdrawal(kube, ingress))),
  ])
  return {
    report: (records, _steps, before) => [
      ...translation.sources.map((source, i) => ({
        ...{ kind: INGRESS, object: source.ingress, status: statuses[i] },
        problems: problemsOf(source, sharesOf(source), records),
      })),
      ...withdrawals.flat().filter(({ object }) => before.some(({ owner }) => owner?.uid === object.metadata.uid)),
    ],
    hosts: (records) => shares.map((share) => chainOf(share, records)),
  }
}
