// Runs the controllers over some objects, as if those were a new cluster in which nothing has been made yet.
import {
  Failure,
  NO_RECORDS,
  type Chain,
  type Context,
  type Controller,
  type DesiredState,
  type Kind,
  type KubeObject,
  type Problem,
  type Reader,
} from '../contract/index.ts'
import { KubeApi } from '../kube/api.ts'
import type { EntriesSpec } from '../kube/entries-driver.ts'
import { NAMESPACE } from '../kube/kinds.ts'
import { Overlay, type WrittenObject } from '../kube/overlay.ts'
import { Session, type Reading } from '../kube/session.ts'
import type { ParentStatus, RouteObject } from '../routes/gateway-api/route-schema.ts'
import { ROUTE_STATUS_TYPES } from '../routes/gateway-api/route-status.ts'
import { inParallel } from '../support/batches.ts'
import { memoised } from '../support/collections.ts'

export interface Stage {
  cluster: string
  controllers: Map<string, Controller>
  manifests: WrittenObject[]
  /** No other object exists, apart from namespaces with no label of their own. */
  complete: boolean
}

export interface Rehearsal {
  /** The objects that some controller has taken for its own. */
  ours: KubeObject[]
  problems: Problem[]
  chains: (Chain & { controller: string })[]
}

/** It may pass by itself, so a controller that meets it keeps what it has, and blames no object. */
const offline = (): Promise<never> => Promise.reject(new Failure('retry', 'A check reaches no cluster and no cloud'))

function emptyCluster(complete: boolean): Reading {
  const namespace = (name: string): KubeObject => ({
    ...{ apiVersion: 'v1', kind: NAMESPACE.kind },
    metadata: {
      name,
      uid: name,
      resourceVersion: '1',
      creationTimestamp: '',
      labels: { 'kubernetes.io/metadata.name': name },
    },
  })
  const exists = (kind: Kind, name: string) => kind.kind === NAMESPACE.kind && (complete || name === 'kube-system')
  return {
    api: new KubeApi(offline, offline),
    get: (kind, _namespace, name) => Promise.resolve(exists(kind, name) ? namespace(name) : undefined),
    list: () => Promise.resolve([]),
    serves: () => Promise.resolve(true),
    may: () => Promise.resolve(true),
  }
}

/** Other controllers publish a route only once its status says that a Gateway has accepted it. Returns whether any has. */
async function writeRouteStatuses(kube: Reader, states: DesiredState[]): Promise<boolean> {
  const statuses = states.flatMap(({ resources }) =>
    resources.flatMap(({ type, name, spec }) => {
      const { kind } = ROUTE_STATUS_TYPES.find((it) => it.type === type) ?? {}
      return kind ? { kind, place: name.split('/'), entries: (spec as EntriesSpec<ParentStatus>).entries } : []
    }),
  )
  for (const { kind, place, entries } of statuses) {
    const route = await kube.get<RouteObject>(kind, place[0], place[1] ?? '')
    if (route) route.status = { parents: [...(route.status?.parents ?? []), ...entries] }
  }
  return statuses.length > 0
}

export async function rehearse({ cluster, controllers, manifests, complete }: Stage): Promise<Rehearsal> {
  const now = Date.now()
  const overlay = new Overlay(emptyCluster(complete), manifests, now)
  const session = () => new Session(overlay, () => undefined)

  async function statesOf(name: string, controller: Controller): Promise<DesiredState[]> {
    const listings = new Map<string, Promise<unknown>>()
    return inParallel(await controller.keys(session()), (key) => {
      const context: Context = {
        ...{ cluster, key: `${name}/${key}`, kube: session(), sweeping: false, now: () => now, call: offline },
        once: <T>(listing: string, load: () => Promise<T>) => memoised(listings, listing, load) as Promise<T>,
        forget: (listing) => listings.delete(listing),
        holdings: () => Promise.resolve([]),
      }
      const otherRecords = () => Promise.resolve([])
      return controller.desiredState(key, { kube: context.kube, records: NO_RECORDS, otherRecords, now, context })
    })
  }

  const states = new Map<string, DesiredState[]>()
  for (const [name, controller] of controllers) {
    const own = await statesOf(name, controller)
    if (await writeRouteStatuses(session(), own))
      for (const earlier of states.keys())
        states.set(earlier, await statesOf(earlier, controllers.get(earlier) as Controller))
    states.set(name, own)
  }
  const every = [...states.values()].flat()
  const reports = every.flatMap((state) => state.report?.(NO_RECORDS, [], []) ?? [])
  return {
    ours: reports.map(({ object }) => object),
    problems: [
      ...reports.flatMap(({ problems = [] }) => problems),
      ...every.flatMap((it) => it.inConditions?.() ?? []),
    ],
    chains: [...states].flatMap(([controller, own]) =>
      own.flatMap((state) => state.hosts?.(NO_RECORDS) ?? []).map((chain) => ({ ...chain, controller })),
    ),
  }
}
