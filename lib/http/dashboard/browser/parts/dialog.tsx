import type { ComponentChildren } from 'preact'
import { useId, useLayoutEffect, useRef } from 'preact/hooks'
import { useScene } from '../scene.ts'
import { StaleNotice } from './loaded.tsx'

interface Props {
  title: ComponentChildren
  /** The button that confirms. */
  action?: ComponentChildren
  wide?: boolean
  /** Must take the dialog away. By default it is the one that `show` put up. */
  onClose?: () => void
  children: ComponentChildren
}

/** The browser keeps the focus inside it, closes it on Escape, and gives the focus back. */
export function Dialog({ title, action, wide, onClose, children }: Props) {
  const { show, staleness } = useScene()
  const dialog = useRef<HTMLDialogElement>(null)
  const heading = useId()
  // The event also follows when the dialog has been taken away, and there is then nothing left to do.
  const closed = () => dialog.current && (onClose ? onClose() : show())
  useLayoutEffect(() => {
    const element = dialog.current
    element?.showModal()
    return () => {
      element?.close()
      // The row that it was opened from may have gone meanwhile.
      const isLost = document.activeElement === document.body || element?.contains(document.activeElement)
      if (isLost) document.querySelector('main')?.focus({ preventScroll: true })
    }
  }, [])
  return (
    <dialog ref={dialog} class={wide ? 'wide' : undefined} aria-labelledby={heading} onClose={closed}>
      <h2 id={heading}>{title}</h2>
      <StaleNotice staleness={staleness} />
      <div class={`body stack ${staleness ? 'stale' : ''}`}>{children}</div>
      <footer>
        <button autofocus onClick={() => dialog.current?.close()}>
          Close
        </button>
        {action}
      </footer>
    </dialog>
  )
}
