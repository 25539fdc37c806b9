import { z } from 'zod'
// A small controller with what Cloudflare's lacks: a key for each object, soft deletion, and shared resources.
import { Refusal, Simulator } from '../../infra/sandbox/simulators/simulator.ts'
import { ABSENT, cloudType, Failure, isTerminating, refTo } from '../../lib/contract/index.ts'
import { allow, READ } from '../../lib/kube/access.ts'
import { CONFIG_MAP } from '../../lib/kube/kinds.ts'
import { callJson } from '../../lib/providers/http.ts'
import { eachAlone } from '../../lib/support/batches.ts'
import { configMap } from '../support/manifests.js'
import { startWorld } from '../support/world.js'

export const PLOT_FINALIZER = 'example.com/plot'

/** A ConfigMap that asks for a plot. `data` may give its `name`, `removal` and `sharing`. */
export const plot = (name, data = {}, label = 'test') =>
  configMap(name, { name, ...data }, { labels: { plots: label } })

class Registry extends Simulator {
  /** By name: `{ours, going}`. */
  plots = new Map()
  /** While set, a delete is accepted and does not finish. */
  slow = false

  get names() {
    return [...this.plots.keys()].sort()
  }

  routes(app) {
    app.get('/:name', ({ params: { name } }) => ({ plot: this.plots.get(name) }))
    app.put('/:name', ({ params: { name } }) => {
      if (this.plots.has(name)) throw new Refusal(409, {})
      this.plots.set(name, { ours: true })
      return {}
    })
    app.delete('/:name', ({ params: { name } }) => {
      if (this.slow) this.plots.get(name).going = true
      else this.plots.delete(name)
      return { plot: this.plots.get(name) }
    })
  }
}

function driverFor({ origin }) {
  const account = { id: 'registry' }
  const failure = ({ status }) =>
    status < 300 ? undefined : new Failure('retry', `The registry answered ${status}`, { status })
  const api = { title: 'The registry', account, baseUrl: origin, headers: async () => ({}), failure }
  const going = { outputs: {}, inProgress: true, recheckIn: 1000 }
  return {
    ...cloudType('plot', 'route'),
    account,
    observe: (items, context) =>
      eachAlone(items, async ({ name }) => {
        const { plot: found } = await callJson(api, context, { path: `/${name}` }, z.any())
        return found
          ? { ownership: found.ours ? 'ours' : 'adoptable', matches: true, outputs: {}, ...(found.going && going) }
          : ABSENT
      }),
    apply: (operations, context) =>
      eachAlone(operations, async ({ action, name }) => {
        const method = action === 'delete' ? 'DELETE' : 'PUT'
        const reply = await callJson(api, context, { method, path: `/${name}` }, z.any())
        return action === 'delete' ? (reply.plot ? going : 'gone') : { outputs: {} }
      }),
  }
}

function plotsModule(registry, migration) {
  const routing = {
    name: 'plots',
    watches: [CONFIG_MAP],
    keys: [{ kind: CONFIG_MAP, key: '{name}' }],
  }
  const create = ({ cluster }) => ({
    drivers: [driverFor(registry)],
    finalizers: [PLOT_FINALIZER],
    migration,
    keys: async (kube) =>
      (await kube.list(CONFIG_MAP, { labels: { plots: cluster } })).map(({ metadata }) => metadata.name),
    async desiredState(key, { kube }) {
      const object = await kube.get(CONFIG_MAP, 'default', key)
      const label = object?.metadata.labels?.plots
      // A plot of another cluster is none of this one's business, finalizer included.
      if (!object || (label ?? cluster) !== cluster) return { resources: [] }
      const managed = label !== undefined && !isTerminating(object)
      const { name, removal = 'delete', sharing } = object.data
      const resource = { type: 'plot', name, removal, sharing, owner: refTo(object), spec: {} }
      return { resources: managed ? [resource] : [], subjects: [{ kind: CONFIG_MAP, object, managed }] }
    },
  })
  return {
    routing,
    create,
    installation: () => ({ objects: [], clusterRules: [allow([...READ, 'patch'], CONFIG_MAP)] }),
  }
}

export async function plotWorld(t, { migration, ...options } = {}) {
  const registry = await new Registry().start()
  t.teardown(() => registry.close())
  const world = await startWorld(t, { modules: [plotsModule(registry, migration)], ...options })
  return { world, registry }
}
