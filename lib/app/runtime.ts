import type { ClusterSettings } from '../config/cluster.ts'
import type { Config } from '../config/schema.ts'
import type { ControllerModule, Routing } from '../contract/index.ts'
import { modulesFor, RESOURCE_TYPES, SECTIONS, type Sections } from '../controllers/index.ts'
import type { Runtime, Target } from '../engine/index.ts'
import { failingOver } from '../fleet/failover.ts'
import { pruning } from '../history/prune.ts'
import { KubeApi } from '../kube/api.ts'
import { notifying } from '../notifications/job.ts'
import { connectionTo } from './connection.ts'

export type RuntimeParts = Omit<Runtime, 'routings' | 'policy' | 'targets' | 'jobs' | 'resourceTypes'>

export interface RuntimeOptions {
  /** Work on these clusters only. */
  only?: string[]
  modules?: (settings: ClusterSettings) => ControllerModule[]
}

const modeOf = (settings: ClusterSettings, controller: string): Target['mode'] =>
  (controller in SECTIONS ? settings[controller as keyof Sections]?.mode : undefined) ?? settings.mode

/** Wires the configuration's clusters and controllers to an engine. It makes no call. */
export function createRuntime(
  config: Config,
  parts: RuntimeParts,
  { only, modules = modulesFor }: RuntimeOptions = {},
): Runtime {
  const { softDeleteGrace, deletionHold, timeouts, history } = config
  const { secrets, around } = parts
  const routings = new Map<string, Routing[]>()
  const targets = Object.entries(config.clusters).flatMap(([cluster, settings]): Target[] => {
    const enabled = modules(settings)
    routings.set(
      cluster,
      enabled.map(({ routing }) => routing),
    )
    if (only && !only.includes(cluster)) return []
    const api = new KubeApi(connectionTo(settings, secrets), around)
    const site = { cluster, namespace: settings.namespace, softDeleteGrace, secrets }
    return enabled.map((module) => {
      const { name } = module.routing
      return { cluster, name, api, module, controller: module.create(site), mode: modeOf(settings, name) }
    })
  })
  const runtime = {
    ...parts,
    targets,
    policy: { resyncInterval: config.resyncInterval, softDeleteGrace, deletionHold, timeouts, history },
    resourceTypes: RESOURCE_TYPES,
    routings: (cluster: string) => routings.get(cluster) ?? [],
    jobs: [],
  }
  const notifications = config.notifications.map((destination, i) =>
    notifying({ ...runtime, failsOver: !!config.failover }, destination, `notifications.${i}`),
  )
  const failover = config.failover ? [failingOver(runtime, config.failover)] : []
  return { ...runtime, jobs: [pruning(runtime, history), ...notifications, ...failover] }
}

export async function closeRuntime({ targets }: Runtime): Promise<void> {
  await Promise.all(targets.map(({ api }) => api.close()))
}
