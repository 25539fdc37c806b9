import type { ComponentChildren } from 'preact'
import type { Health } from '../replies.ts'

export type Tone = Health

/** Worst first. */
export const TONES: Tone[] = ['failing', 'waiting', 'ready', 'leaving']

interface Parent {
  children?: ComponentChildren
}

/** A state in colour, in shape and in words. */
export const Badge = ({ tone, children }: Parent & { tone: Tone }) => (
  <span class={`state ${tone}`}>{children ?? tone}</span>
)

/** A state in colour and shape, with its name for a screen reader. */
export const Mark = ({ tone, label = tone }: { tone: Tone; label?: string }) => (
  <span class={`state ${tone}`} role="img" aria-label={label} title={label} />
)

export const Empty = ({ children }: Parent) => <p class="empty">{children}</p>

export const Banner = ({ tone, action, children }: Parent & { tone: Tone; action?: ComponentChildren }) => (
  <div class={`banner ${tone}`}>
    <div>{children}</div>
    {action}
  </div>
)

export const Fix = ({ children }: Parent) => (
  <p class="fix">
    <strong>Fix:</strong> {children}
  </p>
)

export function Heading({
  title,
  level: Level = 'h1',
  children,
}: Parent & { title: ComponentChildren; level?: 'h1' | 'h2' }) {
  return (
    <div class="heading">
      <Level>{title}</Level>
      {children}
    </div>
  )
}
