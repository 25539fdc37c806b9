// When the API is read, and when what was read is too old to be trusted.
import {
  keepPreviousData,
  QueryCache,
  QueryClient,
  useQuery,
  useQueryClient,
  type Query as Read,
} from '@tanstack/preact-query'
import { useEffect, useState } from 'preact/hooks'
import { earliest, memoised } from '../../../support/collections.ts'
import { MINUTE, SECOND } from '../../../support/time.ts'
import { get, hasStatus, reasonOf, type Query } from './api.ts'
import { currentPlace } from './place.ts'
import type { Replies } from './replies.ts'

export const REFRESH_INTERVAL = 5 * SECOND
const STALE_AFTER = 13 * SECOND
const RECENT_ENTRIES = 10

/** Only these are cheap enough to repeat unasked. The others read every record, or call the clouds. */
const LIVE: unknown[] = ['status', 'hosts', 'history'] satisfies (keyof Replies)[]

const isLive = ({ queryKey: [path, , revision] }: Read): boolean => LIVE.includes(path) && revision === undefined

/** Nothing is kept once it has left the screen, so a view never opens with old data. */
export const createClient = (onRefused: () => void): QueryClient =>
  new QueryClient({
    queryCache: new QueryCache({ onError: (error) => hasStatus(error, 401) && onRefused() }),
    defaultOptions: {
      queries: { gcTime: 0, refetchOnMount: false, retry: false, refetchOnWindowFocus: false, networkMode: 'always' },
      mutations: { networkMode: 'always' },
    },
  })

interface Options {
  enabled?: boolean
  /** More parameters, for the first reading only. */
  atFirst?: Query
  /** It is read again when this changes, and not at every refresh. */
  revision?: string
}

/** While the parameters change, the earlier reply stays on the screen. */
export function useReply<Path extends keyof Replies>(path: Path, query: Query = {}, options: Options = {}) {
  return useQuery<Replies[Path]>({
    queryKey: [path, query, options.revision],
    queryFn({ client, queryKey, signal }) {
      const more = client.getQueryData(queryKey) ? {} : options.atFirst
      return get(path, { ...query, ...more }, signal, LIVE.includes(path) ? MINUTE : undefined)
    },
    enabled: options.enabled,
    placeholderData: keepPreviousData,
  })
}

/** The newest entries of the chosen cluster. All who ask share one request. */
export const useRecentHistory = () => useReply('history', { cluster: currentPlace().cluster, limit: RECENT_ENTRIES })

/** One timer refreshes all that is live, so that the parts of a page agree. A hidden tab reads nothing. */
export function useRefreshing(): void {
  const client = useQueryClient()
  useEffect(() => {
    const refresh = () => {
      if (!document.hidden) void client.refetchQueries({ type: 'active', predicate: isLive }, { cancelRefetch: false })
    }
    const timer = setInterval(refresh, REFRESH_INTERVAL)
    document.addEventListener('visibilitychange', refresh)
    return () => {
      clearInterval(timer)
      document.removeEventListener('visibilitychange', refresh)
    }
  }, [client])
}

export interface Staleness {
  reason: string
  /** When the oldest part of the screen was read, by the browser's clock. */
  readAt?: number
}

/** It goes by age, since a request that hangs never reports an error. */
function stalenessOf(reads: Read[], firstAsked: Map<Read, number>): Staleness | undefined {
  for (const read of firstAsked.keys()) if (!reads.includes(read)) firstAsked.delete(read)
  const age = (read: Read) => Date.now() - (read.state.dataUpdatedAt || memoised(firstAsked, read, Date.now))
  // A read that fails with nothing to show is reported in its place.
  const behind = reads.filter((read) =>
    read.state.errorUpdatedAt > read.state.dataUpdatedAt
      ? read.state.data !== undefined
      : isLive(read) && age(read) > STALE_AFTER,
  )
  if (behind.length === 0) return undefined
  const error = behind.find(({ state }) => state.error)?.state.error
  return {
    reason: error ? reasonOf(error) : 'Gatehouse does not answer',
    readAt: earliest(behind.map(({ state }) => state.dataUpdatedAt || undefined)),
  }
}

export function useStaleness(): Staleness | undefined {
  const cache = useQueryClient().getQueryCache()
  const [staleness, setStaleness] = useState<Staleness>()
  useEffect(() => {
    const firstAsked = new Map<Read, number>()
    function look() {
      const found = document.hidden ? undefined : stalenessOf(cache.findAll({ type: 'active' }), firstAsked)
      setStaleness((shown) => (shown?.reason === found?.reason && shown?.readAt === found?.readAt ? shown : found))
    }
    const timer = setInterval(look, SECOND)
    const unsubscribe = cache.subscribe(({ type }) => type === 'updated' && look())
    return () => {
      clearInterval(timer)
      unsubscribe()
    }
  }, [cache])
  return staleness
}
