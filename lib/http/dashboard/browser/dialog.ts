import { byId, h, patch, type Child } from './dom.ts'

export interface Dialog {
  show(content: Child, action?: Child): void
  close(): void
}

/** The browser keeps the focus inside it, closes it on Escape, and gives the focus back. */
export function openDialog(title: string): Dialog {
  const [body, actions] = [h('div', { class: 'body' }, h('p', { class: 'quiet' }, 'Loading…')), h('span')]
  const close = () => dialog.close()
  const footer = h('footer', {}, h('button', { onclick: close, autofocus: true }, 'Close'), actions)
  const dialog: HTMLDialogElement = h('dialog', { 'aria-label': title }, h('h2', {}, title), body, footer)
  dialog.addEventListener('close', () => dialog.remove())
  document.body.append(dialog)
  dialog.showModal()
  return {
    close,
    show(content, action) {
      patch(body, content)
      actions.replaceChildren()
      patch(actions, action)
    },
  }
}

let fading: number | undefined

export function announce(words: string): void {
  const toast = byId('toast', HTMLElement)
  toast.textContent = words
  clearTimeout(fading)
  fading = window.setTimeout(() => (toast.textContent = ''), 8000)
}
