import { createContext, type ComponentChild } from 'preact'
import { useContext } from 'preact/hooks'
import type { Place } from './place.ts'
import type { Staleness } from './reading.ts'
import type { Status } from './replies.ts'

/** What every view is given. */
export interface Scene extends Status {
  place: Place
  /** Whether it is worth saying which cluster something is in. `clusters` has only the chosen one, if one is chosen. */
  isFleet: boolean
  staleness?: Staleness
  /** Shows a dialog, or with no argument takes it away. */
  show: (dialog?: ComponentChild) => void
  /** Says what came of an action, and reads everything again. */
  report: (words: string) => void
}

export const SceneContext = createContext<Scene | undefined>(undefined)

export function useScene(): Scene {
  const scene = useContext(SceneContext)
  if (!scene) throw new Error('A view was drawn before the status was read')
  return scene
}
