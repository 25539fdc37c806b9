import type { ClusterSettings } from '../config/cluster.ts'
import type { Config } from '../config/schema.ts'

export function clusterNamed({ clusters }: Pick<Config, 'clusters'>, name: string): ClusterSettings {
  const settings = Object.hasOwn(clusters, name) ? clusters[name] : undefined
  if (settings) return settings
  throw new Error(`The configuration has no cluster "${name}"; it has ${Object.keys(clusters).join(', ') || 'none'}`)
}

/** The clusters that the stack, or a plain `serve`, works on. The others have a `serve --cluster` of their own. */
export const centralClusters = ({ clusters }: Pick<Config, 'clusters'>): string[] =>
  Object.entries(clusters).flatMap(([name, { outbound }]) => (outbound ? [] : [name]))
