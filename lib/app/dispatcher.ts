import type { Around } from '../contract/index.ts'
import type { Dispatcher } from '../engine/index.ts'
import type { DispatcherConfig } from './lambda/baked.ts'

export const directly: Around = (_call, send) => send()

export function createDispatcher(
  { clusters }: Pick<DispatcherConfig, 'clusters'>,
  parts: Omit<Dispatcher, 'routings'>,
): Dispatcher {
  const routings = new Map(Object.entries(clusters).map(([name, settings]) => [name, settings.routings]))
  return { ...parts, routings: (cluster) => routings.get(cluster) ?? [] }
}
