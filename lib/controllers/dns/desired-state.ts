import { isInside } from '../../config/dns.ts'
import {
  idOf,
  isLive,
  isTerminating,
  KEEP,
  kept,
  placeOf,
  refName,
  refTo,
  type DesiredState,
  type KubeObject,
  type ObjectRef,
  type Reader,
  type Resource,
  type ResourceRecord,
  type View,
} from '../../contract/index.ts'
import { NAMESPACE } from '../../kube/kinds.ts'
import type { AddressProvider, AddressSpec } from '../../providers/address.ts'
import type { ServedGateways } from '../../routes/gateway-api/exposure.ts'
import { GATEWAY } from '../../routes/gateway-api/kinds.ts'
import { OptionalKinds } from '../../routes/gateway-api/optional-kinds.ts'
import { all } from '../../support/batches.ts'
import { groupBy, unique } from '../../support/collections.ts'
import { writesOf } from '../../support/upcoming.ts'
import { readExposure, type Claim, type Exposure } from './gateways.ts'
import { chainsOf, reportsOn } from './report.ts'
import { SOURCES } from './routing.ts'
import type { Settings } from './settings.ts'
import { subjectsOf } from './subjects.ts'

export interface Setup {
  settings: Settings
  served: ServedGateways
  provider: AddressProvider
}

/** What a record remembers of the claim that it was last written for: its Gateway, and the kinds that led to it. */
type Notes = { gateway: Pick<ObjectRef, keyof ObjectRef>; kinds: string[] }

interface Host {
  name: string
  claims: Claim[]
  record?: ResourceRecord
  /** The claim that its records are written for. */
  winner?: Claim
  /** The claim whose route owns them. */
  keeper?: Claim
}

const notesOf = (record: ResourceRecord | undefined): Partial<Notes> => record?.notes ?? {}

/** `namespace/name` of the Gateway that a record leads to. One that only remembers a failure leads nowhere. */
function targetOf(record: ResourceRecord | undefined): string | undefined {
  const { gateway } = notesOf(record)
  return gateway && record?.origin && placeOf(gateway)
}

/** Two installations may well share a zone and a cluster's name, so the owner includes a part of its identity. */
export async function ownerOf(cluster: string, kube: Reader): Promise<string> {
  const system = await kube.get(NAMESPACE, undefined, 'kube-system')
  return `${cluster}/${system?.metadata.uid.slice(0, 8) ?? ''}`
}

/** Rejects when a kind that records were made from can no longer be read. It would otherwise be skipped. */
async function requireKinds(kube: Reader, records: ResourceRecord[]): Promise<void> {
  const inUse = new Set(records.flatMap((record) => notesOf(record).kinds ?? []))
  const optional = new OptionalKinds(kube, () => true)
  await all(SOURCES.filter((kind) => kind !== GATEWAY && inUse.has(kind.kind)).map((kind) => optional.list(kind)))
}

/** A host stays with the Gateway that has it. Age alone would let an old route take a host by being edited. */
function winnerAmong(claims: Claim[], record: ResourceRecord | undefined, { frozen }: Exposure) {
  const target = targetOf(record)
  const own = claims.filter(({ gateway }) => placeOf(gateway.metadata) === target)
  if (own.length > 0) return own.find(({ accepted }) => accepted) ?? own[0]
  if (target && frozen.has(target)) return undefined
  return claims.find(({ accepted, addresses }) => accepted && addresses.length > 0)
}

/** A record that is only kept passes to a route that still names its host, or it would hold up its owner's deletion. */
function keeperAmong(claims: Claim[], record: ResourceRecord | undefined): Claim | undefined {
  return record && (claims.find(({ route }) => route.metadata.uid === record.owner?.uid) ?? claims[0])
}

/** Without a claim that is ready, whatever the host has stays as it is. */
function resourceFor(type: string, { name, winner, keeper }: Host, owner: string): Resource {
  const resource = { type, name, hosts: [name], owner: keeper && refTo(keeper.route), removal: 'delete' as const }
  if (!winner || winner.addresses.length === 0) return { ...resource, spec: KEEP }
  const { route, gateway, listeners, addresses } = winner
  const kinds = unique([route.kind, ...listeners.map((listener) => listener.owner.kind)])
  return {
    ...resource,
    spec: { owner, addresses } satisfies AddressSpec,
    notes: { gateway: { ...refTo(gateway) }, kinds } satisfies Notes,
  }
}

function find(kube: Reader, { kind: name, namespace, name: own }: ObjectRef): Promise<KubeObject | undefined> {
  const kind = SOURCES.find((it) => it.kind === name)
  return kind ? kube.get(kind, namespace, own) : Promise.resolve(undefined)
}

/**
 * The deletion hold counts the owners that lose all their records. When a Gateway lets go of routes that still exist,
 * none of them has vanished, so their records are given to the Gateway first. The engine then asks again, and they go.
 */
async function givenToGateways(kube: Reader, dropped: ResourceRecord[], staying: Resource[]): Promise<Resource[]> {
  const owners = new Set(staying.map(({ owner }) => owner && refName(owner)))
  const given = await all(
    dropped.map(async (record) => {
      const [{ owner }, { gateway }] = [record, notesOf(record)]
      const route = owner && owner.kind !== GATEWAY.kind && !owners.has(refName(owner)) && (await find(kube, owner))
      return route && !isTerminating(route) && gateway ? [kept({ ...record, owner: gateway })] : []
    }),
  )
  return given.flat()
}

export async function desiredState(view: View, { settings, served, provider }: Setup): Promise<DesiredState> {
  const { kube, records, context } = view
  const { type } = provider.type
  const recorded = records.ofType(type).filter(isLive)
  const [exposure, owner] = await all([
    readExposure(kube, served),
    ownerOf(context.cluster, kube),
    requireKinds(kube, recorded),
  ])
  const allowed = exposure.claims.filter(({ host }) => isInside(host, settings))
  const hosts = [...groupBy(allowed, ({ host }) => host)].map(([name, claims]): Host => {
    const record = records.get(idOf({ type, name }))
    const winner = winnerAmong(claims, record, exposure)
    return { name, claims, record, winner, keeper: winner ?? keeperAmong(claims, record) }
  })

  const claimed = new Set(hosts.map(({ name }) => name))
  const unclaimed = recorded.filter(({ name }) => !claimed.has(name))
  const isFrozen = (record: ResourceRecord) =>
    exposure.frozen.has(targetOf(record) ?? '') && isInside(record.name, settings)
  const staying = [...hosts.map((host) => resourceFor(type, host, owner)), ...unclaimed.filter(isFrozen).map(kept)]
  const dropped = unclaimed.filter((record) => !isFrozen(record))
  const awaited = hosts.flatMap(({ name, claims, record, winner }): Resource[] => {
    const claim = !winner && !(record && isFrozen(record)) && claims.find(({ refused }) => !refused)
    if (!claim) return []
    return [{ type, name, owner: refTo(claim.route), spec: { owner, addresses: claim.addresses }, removal: 'delete' }]
  })
  const targets = hosts.map(({ name, winner, record }) => {
    return [name, winner ? placeOf(winner.gateway.metadata) : targetOf(record)] as const
  })
  const reporting = { claims: exposure.claims, targets: new Map(targets), settings, type: provider.type }
  const published = hosts.flatMap(({ claims, keeper }) => claims.filter((it) => it.accepted || it === keeper))
  const [given, subjects] = await all([
    givenToGateways(kube, dropped, staying),
    subjectsOf(
      kube,
      published.map(({ route }) => route),
      { type, controllerName: served.controllerName },
    ),
  ])
  return {
    resources: [...staying, ...given],
    subjects,
    upcoming: writesOf(awaited, records, 'once the Gateway has accepted the route, and has an address'),
    report: (latest, steps) => reportsOn(reporting, latest, steps),
    hosts: (latest) => chainsOf(reporting, latest),
  }
}
