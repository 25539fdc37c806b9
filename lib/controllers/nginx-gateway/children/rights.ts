import type { Installation, Kind } from '../../../contract/index.ts'
import type { Settings } from '../settings.ts'

/** What reloading in place reads and writes, besides the kinds that a rollout does. */
export const RELOAD_KINDS: Kind[] = []

export const reloadRights = (_settings: Settings): NonNullable<Installation['optional']> => []
