// Turns generated endpoints into resources, in an order that keeps their hosts up.
import {
  controlledBy,
  idOf,
  isLive,
  KEEP,
  refTo,
  type DesiredState,
  type KubeObject,
  type Resource,
  type Step,
  type View,
} from '../../../contract/index.ts'
import { SERVICE } from '../../../kube/kinds.ts'
import { all } from '../../../support/batches.ts'
import { earliest } from '../../../support/collections.ts'
import { MINUTE } from '../../../support/time.ts'
import { removalsOf, writesOf } from '../../../support/upcoming.ts'
import { labelsFor, type Endpoint } from '../endpoint-domain.ts'
import type { Setup } from '../endpoint.ts'
import { AGENT } from '../kinds.ts'
import { hostsAmong, servedHosts } from '../provenance.ts'
import {
  ENDPOINT_OBJECT,
  endpointName,
  isPublished,
  isTheOperators,
  keyOf,
  nameOf,
  type EndpointManifest,
} from './endpoint-object-driver.ts'
import { stepsAfterDeleting, stepsAfterWriting } from './forecast.ts'
import { forwardsTo, honours, hostOf, type Generated, type Retained } from './generated.ts'

/** How long an edit waits for a new agent. One that does not start must not hold up the host's other changes. */
const AGENT_START = 2 * MINUTE

export const endpointId = (name: string) => idOf({ type: ENDPOINT_OBJECT, name })

export interface Wanted {
  endpoints: Generated[]
  retained: Retained[]
  /** Endpoints that cannot be written until their address is reserved. */
  postponed?: Generated[]
  /** What the operator generated for objects that no longer call for it. */
  abandoned: Retained[]
}

function resourceFor(endpoint: Generated, { settings, namespace }: Setup): Resource<EndpointManifest> {
  const { spec, provenance, owner, forwardsTo: internals = [], needs = [] } = endpoint
  // The operator finds a Service's endpoints by their owner. Those of Ingresses are shared, and have none.
  const ownerReferences = owner.kind === SERVICE.kind ? [controlledBy(owner)] : undefined
  return {
    ...{ type: ENDPOINT_OBJECT, name: endpointName(endpoint), owner: refTo(owner), removal: 'delete' },
    spec: { spec, provenance, labels: labelsFor(settings, namespace), ownerReferences },
    needs: [...needs, ...internals.map((it) => endpointId(endpointName(it)))],
    hosts: hostsAmong(provenance.serves),
  }
}

export function recordFor(live: Endpoint, owner: KubeObject): Omit<Resource, 'spec'> {
  const hosts = servedHosts(live) ?? [hostOf(live)]
  return { type: ENDPOINT_OBJECT, name: nameOf(live), owner: refTo(owner), hosts, removal: 'delete' }
}

/** Another cluster may be serving the URL, and ngrok gives a new member of a pool its share of the requests at once. */
function mayJoinPool({ kind, spec }: Generated, existing: Map<string, Endpoint>, { settings }: Setup): boolean {
  const pools = kind === AGENT ? settings.agent.pooling : 'poolingEnabled' in spec && !!spec.poolingEnabled
  return pools && ![...existing.values()].some((live) => live.spec?.url === spec.url)
}

/** Until when an endpoint should stay as it is, or unmade, because it would forward to an agent that is starting. */
function waitsUntil(endpoint: Generated, existing: Map<string, Endpoint>, { records, now }: View, setup: Setup) {
  if (!endpoint.forwardsTo?.length) return undefined
  const live = existing.get(endpointName(endpoint))
  const canWait = live
    ? live.spec?.url === endpoint.spec.url && honours(live, endpoint.provenance)
    : mayJoinPool(endpoint, existing, setup)
  if (!canWait) return undefined
  const deadlines = endpoint.forwardsTo.flatMap((internal) => {
    const agent = existing.get(endpointName(internal))
    if ((live && forwardsTo(live, internal.spec.url)) || (agent && isPublished(agent))) return []
    return (records.get(endpointId(endpointName(internal)))?.createdAt ?? now) + AGENT_START
  })
  return earliest(deadlines.filter((time) => time > now))
}

/** What later passes will do: this key's, and those of the endpoints' own keys. */
async function forecast(
  view: View,
  setup: Setup,
  wanted: Wanted,
  waiting: Generated[],
  existing: Map<string, Endpoint>,
) {
  const { records, context } = view
  const { endpoints, retained, postponed = [] } = wanted
  const staying = new Set([...[...endpoints, ...postponed].map(endpointName), ...retained.map((it) => nameOf(it.live))])
  const recorded = records.ofType(ENDPOINT_OBJECT).filter(isLive)
  const needed = new Set(
    recorded.flatMap(({ name, needs = [], formerNeeds = [] }) => (staying.has(name) ? [...needs, ...formerNeeds] : [])),
  )
  const replaced = recorded.filter((record) => !staying.has(record.name) && needed.has(idOf(record)))
  const resourcesFor = (some: Generated[]) => some.map((it) => resourceFor(it, setup))
  const own = [
    ...writesOf(resourcesFor(waiting), records, 'once the agents that it forwards to are online'),
    ...writesOf(resourcesFor(postponed), records, 'once the address is reserved'),
    ...removalsOf(replaced, 0, 'once no endpoint forwards to it'),
  ]
  // A pass has no use for the rest, and it reads the records of every key.
  if (!context.sweeping) return own

  // By now a plan has dropped the records of what it deletes. Any other that nothing asks for is held.
  const isGoing = (name: string) => !records.get(endpointId(name)) || replaced.some((it) => it.name === name)
  const going = [...existing].filter(
    ([name, live]) => keyOf(live) === context.key && !staying.has(name) && isGoing(name),
  )
  const others: Step[][] = await all([
    ...[...endpoints, ...postponed].map((it) => stepsAfterWriting(view, setup, it, existing.get(endpointName(it)))),
    ...going.map(([, live]) => stepsAfterDeleting(view, setup, live)),
  ])
  return [...own, ...others.flat()]
}

export async function rollOut(
  view: View,
  setup: Setup,
  wanted: Wanted,
  generated: Endpoint[],
): Promise<Pick<DesiredState, 'resources' | 'dueAt'> & { upcoming: Step[] }> {
  const existing = new Map(generated.map((live) => [nameOf(live), live]))
  const waits = new Map(wanted.endpoints.map((it) => [it, waitsUntil(it, existing, view, setup)]))
  const waiting = wanted.endpoints.filter((it) => waits.get(it))
  // The engine deletes only what is on record, so these are recorded first. Once they are, nothing asks for them.
  const unrecorded = wanted.abandoned.filter(
    ({ live }) => isTheOperators(live) && !view.records.get(endpointId(nameOf(live)))?.origin,
  )
  return {
    // Of several resources with one name, the first counts.
    resources: [
      ...wanted.endpoints.map((it) => ({ ...resourceFor(it, setup), ...(waits.get(it) && { spec: KEEP }) })),
      ...wanted.retained.map(({ live, owner }) => ({ ...recordFor(live, owner), spec: KEEP })),
      ...unrecorded.map(({ live, owner }) => ({ ...recordFor(live, owner), spec: null })),
    ],
    dueAt: earliest(waits.values()),
    upcoming: await forecast(view, setup, wanted, waiting, existing),
  }
}
