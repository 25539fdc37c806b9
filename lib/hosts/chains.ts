// The chains of a key: those that its controller gives, and those that only its records still show.
import {
  cloudType,
  HEALTH_ANNOTATION,
  idOf,
  isLive,
  KEEP,
  linkTo,
  refName,
  refTo,
  type Chain,
  type DesiredState,
  type Link,
  type Records,
  type ResourceRecord,
  type ResourceType,
} from '../contract/index.ts'
import { EMITTED, emittedEvents } from '../state/emitted.ts'
import type { StoredChain } from '../state/hosts.ts'
import { groupBy, unique } from '../support/collections.ts'
import { canonicalHost } from '../support/names.ts'
import { isLeaving, isRunner } from './indexing.ts'

export type Types = Map<string, ResourceType>

const hostsOf = ({ hosts = [] }: ResourceRecord): string[] => unique(hosts.map(canonicalHost))

/** A type that only a later release knows is taken for a route. */
const linkOf = (types: Types, record: ResourceRecord): Link =>
  linkTo(types.get(record.type) ?? cloudType(record.type, 'route'), record.name, record)

/** One chain for each host and owner. */
function chainsFrom(served: { host: string; record: ResourceRecord; link: Link }[]): StoredChain[] {
  const named = served.map(({ record: { owner }, ...rest }) => ({ ...rest, object: owner && refName(owner) }))
  return [...groupBy(named, ({ host, object }) => `${host} ${object ?? ''}`).values()].flatMap((own) =>
    own.slice(0, 1).map(({ host, object }) => ({ host, object, links: own.map(({ link }) => link) })),
  )
}

/** For a key that has had no pass since an upgrade from a release that stored no chains. */
export function chainsOnRecord(types: Types, records: ResourceRecord[]): StoredChain[] {
  const notices = new Map(records.filter(({ type }) => type === EMITTED).map((record) => [record.name, record]))
  const shared = records.filter((record) => !record.owner && !record.hosts?.length && isLive(record))
  const broken = shared.map((record) => linkOf(types, record)).filter(({ state }) => state !== 'ready')
  const served = records.flatMap((record) =>
    hostsOf(record).map((host) => ({ host, record, link: linkOf(types, record) })),
  )
  return chainsFrom(served).map((chain) => {
    const notice = notices.get(chain.object ?? '')
    const warnings = (notice ? emittedEvents(notice) : []).filter(({ type }) => type === 'Warning')
    return {
      ...chain,
      links: isLeaving(chain) ? chain.links : [...broken, ...chain.links],
      warnings: warnings.map(({ message }) => message),
      served: chain.links.some(({ readyAt }) => readyAt !== undefined),
    }
  })
}

function unwanted(link: Link, isHeld: boolean): Link {
  if (link.state === 'leaving') return link
  const what = `Nothing asks for ${link.label} ${link.name} any more`
  const cause = isHeld
    ? { code: 'RemovalHeld', message: `${what}, and its removal is held`, fix: 'Run "gatehouse approve" to remove it' }
    : { code: 'Removed', message: what }
  return { ...link, state: 'leaving', cause: link.cause?.fix ? link.cause : cause }
}

const isIgnored = ({ object }: Chain): boolean => object.metadata.annotations?.[HEALTH_ANNOTATION] === 'ignore'

/** A host that a refused edit would drop is out of date for the same reason, and runs on the same pods and tunnel. */
function inheriting(chain: StoredChain, given: StoredChain[]): StoredChain {
  if (isLeaving(chain)) return chain
  const { links = [] } = given.find(({ object }) => object === chain.object) ?? {}
  return { ...chain, links: [...links.filter((link) => link.state === 'refused' || isRunner(link)), ...chain.links] }
}

export interface PassResult {
  state: DesiredState
  /** As the pass leaves them, by id and as a list. */
  records: Records
  resources: ResourceRecord[]
  spared: ResourceRecord[]
}

export function chainsAfter(types: Types, { state, records, resources, spared }: PassResult): StoredChain[] {
  const given = state.hosts?.(records) ?? []
  const named = new Set(given.map(({ host }) => host))
  const specs = new Map(state.resources.map((resource) => [idOf(resource), resource.spec]))
  const held = new Set(spared.map(idOf))
  const leftOver = resources.flatMap((record) => {
    const id = idOf(record)
    // What a refused edit leaves serving may be for a host that the object no longer names.
    const isKept = specs.get(id) === KEEP && record.origin !== undefined
    if (specs.has(id) && !isKept && state.hosts) return []
    const hosts = hostsOf(record).filter((host) => !specs.has(id) || !named.has(host))
    return hosts.map((host) => {
      const link = linkOf(types, record)
      return { host, record, link: specs.has(id) ? link : unwanted(link, held.has(id)) }
    })
  })
  const chains = given
    .filter((chain) => !isIgnored(chain))
    .map((chain) => ({ ...chain, object: refName(refTo(chain.object)) }))
  return [...chains, ...chainsFrom(leftOver).map((chain) => inheriting(chain, chains))]
}

/** Another controller may well be serving these hosts, and a plan cannot tell how they fare. */
export function onlyObserved(chains: StoredChain[], why: string): StoredChain[] {
  const cause = { code: 'Observing', message: `Gatehouse changes nothing here, because ${why}` }
  const link: Link = { stage: 'object', label: 'Controller', name: '', state: 'waiting', cause }
  return chains.map(({ host, object, warnings }) => ({ host, object, warnings, links: [link], observed: true }))
}
