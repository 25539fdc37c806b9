// Stores a key's chains after a pass. Only shards that differ are written, and each chain keeps what it remembers.
import type { Cause, Key, Link } from '../contract/index.ts'
import { bucketOf, type Digests, type HostStore, type Shard, type StoredChain } from '../state/hosts.ts'
import { groupBy, unique } from '../support/collections.ts'
import { sha256 } from '../support/hash.ts'

export interface Indexing {
  key: Key
  chains: StoredChain[]
  /** What the key's last pass left. Without them, the table is asked. */
  known?: Digests
  /** Hosts that were in place when the pass began. They count only while the key has no shards, after an upgrade. */
  served(): Set<string>
  /** Makes text from outside fit to be stored. */
  printable: (text: string) => string
  now: number
}

function sharded(chains: StoredChain[]): Omit<Shard, 'key'>[] {
  return [...groupBy(chains, ({ host }) => bucketOf(host))].map(([bucket, own]) => {
    // Lists from the cluster and from the table come in no fixed order.
    const texts = own.map((chain) => JSON.stringify(chain)).sort()
    return { bucket, chains: own, digest: sha256(texts.join()).slice(0, 10) }
  })
}

export const digestsOf = (shards: Pick<Shard, 'bucket' | 'digest'>[]): Digests =>
  Object.fromEntries(shards.map(({ bucket, digest }) => [bucket, digest]))

export const digestsFor = (chains: StoredChain[]): Digests => digestsOf(sharded(chains))

export const isLeaving = ({ links }: StoredChain): boolean => links.every(({ state }) => state === 'leaving')
const identityOf = (chain: StoredChain): string => [chain.host, chain.object, isLeaving(chain)].join(' ')

/** What runs a host can go down and come back, and then serves whatever it was last given. */
export const isRunner = ({ stage }: Link): boolean => stage === 'workload' || stage === 'tunnel'

function obstacleOf({ links }: StoredChain): string | undefined {
  const link = links.find(({ state }) => state !== 'ready')
  return link && `${link.stage} ${link.state}`
}

function remembering(chain: StoredChain, earlier: Partial<StoredChain> | undefined, now: number): StoredChain {
  const obstacle = obstacleOf(chain)
  if (!obstacle) return { ...chain, served: true }
  const broken = chain.observed ?? chain.links.some((link) => link.state === 'failing' && !isRunner(link))
  const unchanged = earlier?.links && obstacleOf(earlier as StoredChain) === obstacle
  return { ...chain, served: !broken && earlier?.served, since: unchanged ? earlier.since : now }
}

function printed(chain: StoredChain, { printable }: Indexing): StoredChain {
  const cleaned = (cause?: Cause) => cause && { ...cause, message: printable(cause.message) }
  return {
    ...chain,
    links: chain.links.map((link) => (link.cause ? { ...link, cause: cleaned(link.cause) } : link)),
    warnings: chain.warnings?.length ? unique(chain.warnings).slice(0, 10).map(printable) : undefined,
  }
}

/** Returns the digests to give to the key's next pass, and whether anything was written. */
export async function indexHosts(
  store: HostStore,
  indexing: Indexing,
): Promise<{ digests: Digests; changed: boolean }> {
  const { key, known, now } = indexing
  const shards = sharded(indexing.chains)
  const digests = digestsOf(shards)
  const all = known ? undefined : await store.shardsOf(key)
  const stored = known ?? digestsOf(all ?? [])
  const differing = shards.filter(({ bucket, digest }) => stored[bucket] !== digest)
  const emptied = Object.keys(stored).filter((bucket) => !digests[bucket])
  // A pass that did not finish may have written its shards, and not told the readers.
  if (known && differing.length + emptied.length === 0) return { digests, changed: false }

  const replaced = differing.map(({ bucket }) => bucket).filter((bucket) => stored[bucket])
  const before = all ?? (replaced.length > 0 ? await store.shardsOf(key, replaced[1] ? undefined : replaced[0]) : [])
  const earlier = new Map(before.flatMap(({ chains }) => chains).map((chain) => [identityOf(chain), chain]))
  const served = all?.length === 0 ? indexing.served() : undefined
  const updated = (chain: StoredChain) =>
    remembering(printed(chain, indexing), earlier.get(identityOf(chain)) ?? { served: served?.has(chain.host) }, now)
  await store.write(
    key,
    differing.map((shard) => ({ ...shard, key, chains: shard.chains.map(updated) })),
    emptied,
  )
  return { digests, changed: differing.length + emptied.length > 0 }
}
