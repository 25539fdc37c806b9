// The key that translates all of a cluster's Ingresses.
import { isTerminating, type DesiredState, type Reader, type View } from '../../../contract/index.ts'
import { INGRESS, SERVICE } from '../../../kube/kinds.ts'
import type { Ingress } from '../../../kube/objects.ts'
import { readIngresses } from '../../../routes/ingress.ts'
import { hostsIn } from '../../../routes/problems.ts'
import { all } from '../../../support/batches.ts'
import type { Endpoint } from '../endpoint-domain.ts'
import type { Setup } from '../endpoint.ts'
import { hasOurFinalizer } from '../kinds.ts'
import { INGRESSES, routing } from '../routing.ts'
import type { IngressSettings } from '../settings.ts'
import {
  ENDPOINT_OBJECT,
  endpointName,
  isTheOperators,
  keyOf,
  listEndpoints,
  nameOf,
} from './endpoint-object-driver.ts'
import { forwardsTo, withInternals, type Retained } from './generated.ts'
import { byHost, hostsOf, type Existing } from './hosts.ts'
import { readIngress } from './ingress-source.ts'
import { ingressOutcome } from './ingress-outcome.ts'
import { layOut, type Layout } from './layout.ts'
import { endpointId, rollOut } from './rollout.ts'

/** The operator answers to both. */
const CONTROLLERS = ['k8s.ngrok.com/ingress-controller', 'ngrok.com/ingress-controller']

/** Without settings, no Ingress is ours any more. */
async function select(kube: Reader, settings: IngressSettings | undefined) {
  if (!settings) return { ours: [], unclassed: [], others: await kube.list<Ingress>(INGRESS) }
  const controllerAliases = CONTROLLERS.includes(settings.controllerClass) ? CONTROLLERS : []
  const { ours, unclassed, others } = await readIngresses(kube, { ...settings, controllerAliases, takesDefault: true })
  // One whose IngressClass was uninstalled with the operator stays ours, so that its hosts stay up.
  return { ours: [...ours, ...unclassed], unclassed, others: others.filter((it) => !unclassed.includes(it)) }
}

function sorted(endpoints: Endpoint[]): Existing {
  const isGenerated = (live: Endpoint) =>
    keyOf(live) === `${routing.name}/${INGRESSES}` ||
    (isTheOperators(live) && !live.metadata.ownerReferences?.some(({ kind }) => kind === SERVICE.kind))
  return { generated: endpoints.filter(isGenerated), written: endpoints.filter((live) => !isGenerated(live)) }
}

/** What has the hosts of these Ingresses and is no part of the layout, with the agents that only it forwards to. */
function abandonedBy(ingresses: Ingress[], { endpoints, retained }: Layout, existing: Existing): Retained[] {
  const staying = new Set([...endpoints.map(endpointName), ...retained.map(({ live }) => nameOf(live))])
  const unwanted = existing.generated.filter((live) => isTheOperators(live) && !staying.has(nameOf(live)))
  const fronts = byHost(unwanted)
  const going = ingresses.flatMap((owner) =>
    hostsIn(owner)
      .flatMap((host) => fronts.get(host) ?? [])
      .filter(({ metadata }) => metadata.namespace === owner.metadata.namespace)
      .flatMap((front) => withInternals(front, unwanted))
      .map((live) => ({ live, owner })),
  )
  const rest = [...existing.generated, ...existing.written].filter((live) => !going.some((it) => it.live === live))
  return going.filter(({ live }) => !rest.some((other) => forwardsTo(other, live.spec?.url)))
}

export async function translateIngresses(kube: Reader, settings: IngressSettings | undefined) {
  const [{ ours, unclassed, others }, endpoints] = await all([select(kube, settings), listEndpoints(kube)])
  const existing = sorted(endpoints)
  const present = ours.filter((ingress) => !isTerminating(ingress))
  const sources = await all(present.map((ingress) => readIngress(kube, ingress, unclassed.includes(ingress))))
  const hosts = hostsOf(sources, existing)
  const layout = layOut(hosts, existing)
  return { ours, others, sources, hosts, existing, ...layout, abandoned: abandonedBy(ours, layout, existing) }
}

export async function ingressesState(view: View, setup: Setup): Promise<DesiredState> {
  const { kube, records } = view
  const translation = await translateIngresses(kube, setup.settings.ingress)
  const { ours, others, sources, existing } = translation
  const leaving = [
    ...ours.filter(isTerminating).map((object) => ({ object, foreign: false })),
    ...others.filter(hasOurFinalizer).map((object) => ({ object, foreign: true })),
  ]
  // An endpoint that it shares with other Ingresses must have lost its paths.
  const sharedWith = (ingress: Ingress) =>
    records
      .ofType(ENDPOINT_OBJECT)
      .filter(({ hosts }) => hostsIn(ingress).some((host) => hosts?.includes(host)))
      .map(({ name }) => endpointId(name))
  const [rollout, outcome] = await all([
    rollOut(view, setup, translation, existing.generated),
    ingressOutcome(
      kube,
      translation,
      leaving.filter(({ foreign }) => foreign).map(({ object }) => object),
    ),
  ])
  return {
    ...rollout,
    ...outcome,
    subjects: [
      ...sources.map(({ ingress }) => ({ kind: INGRESS, object: ingress, managed: true })),
      ...leaving.map((it) => ({ ...it, kind: INGRESS, managed: false, waitsFor: sharedWith(it.object) })),
    ],
  }
}
