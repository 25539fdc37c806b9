// What an operator can do, and the dialogs that ask first.
import { useMutation, useQueryClient } from '@tanstack/preact-query'
import type { ComponentChildren } from 'preact'
import { hasStatus, post, reasonOf, type Query } from './api.ts'
import { counted, number, sum } from './format.ts'
import { Banner, Empty } from './parts/basics.tsx'
import { ChangeTable, PlanNotes } from './parts/changes.tsx'
import { Dialog } from './parts/dialog.tsx'
import { Loaded } from './parts/loaded.tsx'
import { useReply } from './reading.ts'
import type { Answers, PlanPage } from './replies.ts'
import { useScene } from './scene.ts'

const SHOWN_CHANGES = 1000

export function ActionButton({
  label,
  onClick,
  children,
}: {
  label: string
  onClick: () => void
  children: ComponentChildren
}) {
  const { readOnly } = useScene()
  const title = readOnly ? 'This token is read-only' : undefined
  return (
    <button aria-label={label} disabled={readOnly} title={title} onClick={onClick}>
      {children}
    </button>
  )
}

function resyncOutcome(cluster: string | undefined, { stopped }: Answers['resync'], clusters: number): string {
  if (stopped.length === 0) return `A resync of ${cluster ?? 'every cluster'} has started`
  const which = stopped.map((each) => `${each.cluster} is ${each.stopped}`).join(', ')
  return (cluster ?? stopped.length >= clusters)
    ? `${which}, so nothing was resynced`
    : `${which}. A resync of the others has started`
}

export function useCommands() {
  const { report, clusters } = useScene()
  const tell = (outcome: Promise<string>) =>
    void outcome.then(report, (error: unknown) => report(`That failed: ${reasonOf(error)}`))
  return {
    resync: (cluster?: string) =>
      tell(post('resync', { cluster }).then((answer) => resyncOutcome(cluster, answer, clusters.length))),
    pause: (cluster: string) => tell(post('pause', { cluster }).then(() => `Work on ${cluster} is paused`)),
    resume: (cluster: string) => tell(post('resume', { cluster }).then(() => `Work on ${cluster} has resumed`)),
  }
}

export function PauseDialog({ cluster }: { cluster: string }) {
  const { show } = useScene()
  const { pause } = useCommands()
  function confirm() {
    show()
    pause(cluster)
  }
  return (
    <Dialog
      title={`Pause ${cluster}?`}
      action={
        <button class="danger" onClick={confirm}>
          Pause
        </button>
      }
    >
      <p>
        Traffic keeps flowing, but nothing is created, changed or deleted until you resume. Objects that are deleted
        meanwhile wait on their finalizers.
      </p>
    </Dialog>
  )
}

interface Guarded {
  title: string
  operation: 'approve' | 'purge' | 'move'
  verb: string
  noun: string
  query: Query
  /** Controls that change the query. */
  options?: (plan: PlanPage) => ComponentChildren
}

function outcomeOf({ finished, started, errors }: Answers['purge']): string {
  if (errors.length > 0) return counted(errors.length, 'error')
  if (!finished) return 'not finished'
  return started ? 'started' : 'done'
}

/** Shows the plan, and sends its hash back, so that only what was shown can happen. */
export function ReviewDialog({ title, operation, verb, noun, query, options }: Guarded) {
  const { show, report } = useScene()
  const client = useQueryClient()
  const reply = useReply(operation, { ...query, limit: SHOWN_CHANGES })
  const attempt = useMutation({
    mutationFn: (hash: string) => post(operation, { ...query, hash }),
    onSuccess(result) {
      if (result.finished) {
        show()
        // Or the refresh that follows would plan it once more.
        client.removeQueries({ queryKey: [operation] })
      }
      report(`${verb}: ${outcomeOf(result)}`)
    },
    onError: (error) => hasStatus(error, 409) && reply.refetch(),
  })
  const { data: plan, isFetching, error } = reply
  const isBusy = attempt.isPending || isFetching
  // A move is made whole, or not at all.
  const isRefused = operation === 'move' && !!plan?.blocked
  const action = plan && plan.items.length > 0 && !error && !isRefused && (
    <button class="danger" disabled={isBusy} onClick={() => attempt.mutate(plan.hash)}>
      {verb} {counted(sum([plan.held, ...Object.values(plan.counts)]), noun)}
    </button>
  )
  const refusal = error && plan ? error : attempt.error
  return (
    <Dialog title={title} action={action} wide>
      <div class="stack" role="alert">
        {!error && hasStatus(refusal, 409) ? (
          <Banner tone="waiting">The plan changed while you were reading. This is the new one.</Banner>
        ) : (
          refusal && <Banner tone="failing">{reasonOf(refusal)}</Banner>
        )}
        {attempt.data?.errors.map((message) => (
          <Banner key={message} tone="failing">
            {message}
          </Banner>
        ))}
        {attempt.data?.waiting.map((reason) => (
          <Banner key={reason} tone="waiting">
            {reason}. Try again in a moment.
          </Banner>
        ))}
      </div>
      <Loaded reply={reply}>
        {(shown) => (
          <>
            <PlanNotes plan={shown} />
            {shown.next && (
              <Banner tone="waiting">
                The first {number(SHOWN_CHANGES)} are shown; "gatehouse {operation}" lists all.
              </Banner>
            )}
            {shown.items.length > 0 ? (
              <ChangeTable changes={shown.items} />
            ) : (
              <Empty>There is nothing left to do.</Empty>
            )}
            {options?.(shown)}
          </>
        )}
      </Loaded>
    </Dialog>
  )
}

export const ApproveDialog = ({ cluster }: { cluster: string }) => (
  <ReviewDialog
    title={`Held removals in ${cluster}`}
    operation="approve"
    verb="Approve"
    noun="removal"
    query={{ cluster }}
  />
)

export const PurgeDialog = ({ cluster, type, name }: { cluster: string; type: string; name: string }) => (
  <ReviewDialog
    title={`Purge ${name} for good?`}
    operation="purge"
    verb="Purge"
    noun="resource"
    query={{ cluster, name: `${type}:${name}` }}
  />
)
