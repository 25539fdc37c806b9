import type { Around, Routing } from '../contract/index.ts'
import { routingsFor } from '../controllers/routings.ts'
import type { Sections } from '../controllers/sections.ts'
import type { Intake } from '../engine/runtime.ts'

export const directly: Around = (_call, send) => send()

export function createIntake(config: { clusters: Record<string, Sections> }, parts: Omit<Intake, 'routings'>): Intake {
  const routings = new Map<string, Routing[]>(
    Object.entries(config.clusters).map(([name, settings]) => [name, routingsFor(settings)]),
  )
  return { ...parts, routings: (cluster) => routings.get(cluster) ?? [] }
}
