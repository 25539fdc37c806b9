import type { UseQueryResult } from '@tanstack/preact-query'
import type { ComponentChildren } from 'preact'
import { reasonOf } from '../api.ts'
import type { Staleness } from '../reading.ts'
import { Banner } from './basics.tsx'

interface Props<Reply> {
  reply: UseQueryResult<Reply>
  children: (data: Reply) => ComponentChildren
}

/** Draws a reply once it is there, and until then why it is not. */
export function Loaded<Reply>({ reply, children }: Props<Reply>) {
  const { data, error, isPending, isPlaceholderData } = reply
  const instead = error ? (
    <div role="alert">
      <Banner tone="failing">{reasonOf(error)}</Banner>
    </div>
  ) : (
    <p class="loading">Loading…</p>
  )
  return (
    <div class="stack" aria-busy={isPending || isPlaceholderData}>
      {data === undefined ? instead : children(data)}
    </div>
  )
}

export function StaleNotice({ staleness }: { staleness?: Staleness }) {
  if (!staleness) return null
  const { reason, readAt } = staleness
  return (
    <p class="stale-notice waiting" role="alert">
      {readAt && <strong>Stale. </strong>}
      {reason}.{readAt && ` What you see is from ${new Date(readAt).toLocaleTimeString()}.`}
    </p>
  )
}
