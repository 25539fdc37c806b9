import { ApiError, get, post, reasonOf, type Query } from './api.ts'
import { announce, openDialog, type Dialog } from './dialog.ts'
import { h, type Child } from './dom.ts'
import { counted, number } from './format.ts'
import { banner, empty } from './parts.ts'
import type { Result, Status } from './replies.ts'
import { changeTable, planNotes } from './views/plan.ts'

/** Sent to the window after anything that changes what is shown. */
export const CHANGED = 'gatehouse-changed'

const SHOWN_CHANGES = 1000

function done(words: string): void {
  announce(words)
  dispatchEvent(new Event(CHANGED))
}

export function actionButton({ readOnly }: Status, words: string, label: string, act: () => unknown): Child {
  const title = readOnly ? 'This token is read-only' : undefined
  return h('button', { 'aria-label': label, disabled: readOnly, title, onclick: () => void act() }, words)
}

const send = (path: string, cluster: string | undefined, words: string): Promise<void> =>
  post(path, { cluster }).then(
    () => done(words),
    (error: unknown) => done(`That failed: ${reasonOf(error)}`),
  )

export const resync = (cluster?: string) =>
  send('resync', cluster, `A resync of ${cluster ?? 'every cluster'} has started`)

export const resume = (cluster: string) => send('resume', cluster, `Work on ${cluster} has resumed`)

/** It goes dead at the first press, so that a double click is one request. */
function confirmation(words: string, act: () => Promise<void>): Child {
  const button = h('button', { class: 'danger' }, words)
  button.onclick = () => {
    button.disabled = true
    void act()
  }
  return button
}

export function pause(cluster: string): void {
  const dialog = openDialog(`Pause ${cluster}?`)
  const effect = 'Traffic keeps flowing, but nothing is created, changed or deleted until you resume.'
  dialog.show(
    h('p', {}, effect, ' Objects that are deleted meanwhile wait on their finalizers.'),
    confirmation('Pause', () => {
      dialog.close()
      return send('pause', cluster, `Work on ${cluster} is paused`)
    }),
  )
}

interface Guarded {
  operation: 'approve' | 'purge'
  verb: string
  noun: string
  query: Query
}

/** Shows the plan, and sends its hash back, so that only what was shown can happen. */
async function review(dialog: Dialog, guarded: Guarded, notice?: Child): Promise<void> {
  const { operation, verb, noun, query } = guarded
  const fail = (error: unknown) => dialog.show(banner('failing', reasonOf(error)))

  async function carryOut(hash: string): Promise<void> {
    try {
      const { finished, errors, waiting } = await post<Result>(operation, { ...query, hash })
      const again = (reason: string) => banner('waiting', `${reason}. Try again in a moment.`)
      if (finished) dialog.close()
      else if (errors.length > 0) dialog.show(errors.map((error) => banner('failing', error)))
      else await review(dialog, guarded, waiting.map(again))
      done(`${verb}: ${finished ? 'done' : errors.length > 0 ? counted(errors.length, 'error') : 'not finished'}`)
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 409)) return fail(error)
      await review(dialog, guarded, banner('waiting', 'The plan changed while you were reading. This is the new one.'))
    }
  }

  await get(operation, { ...query, limit: SHOWN_CHANGES }).then((plan) => {
    const total = Object.values(plan.counts).reduce((sum, count) => sum + count, plan.held)
    if (plan.items.length === 0) return dialog.show([planNotes(plan), empty('There is nothing left to do.')])
    const more = plan.next && `The first ${number(SHOWN_CHANGES)} are shown; "gatehouse ${operation}" lists all.`
    dialog.show(
      [notice, planNotes(plan), !!more && banner('waiting', more), changeTable(plan.items)],
      confirmation(`${verb} ${counted(total, noun)}`, () => carryOut(plan.hash)),
    )
  }, fail)
}

export const approve = (cluster: string) =>
  review(openDialog(`Held removals in ${cluster}`), {
    operation: 'approve',
    verb: 'Approve',
    noun: 'removal',
    query: { cluster },
  })

export const purge = (cluster: string, name: string) =>
  review(openDialog(`Purge ${name} for good?`), {
    operation: 'purge',
    verb: 'Purge',
    noun: 'resource',
    query: { cluster, name },
  })
