// A small cloud and a controller for it, which between them use every feature of the engine.
import { z } from 'zod'
import { Refusal, Simulator } from '../../infra/sandbox/simulators/simulator.ts'
import {
  ABSENT,
  cloudType,
  Failure,
  idOf,
  isTerminating,
  isTransient,
  KEEP,
  problemMaker,
  refTo,
} from '../../lib/contract/index.ts'
import { allow, READ } from '../../lib/kube/access.ts'
import { CONFIG_MAP, SERVICE } from '../../lib/kube/kinds.ts'
import { callJson } from '../../lib/providers/http.ts'
import { eachAlone } from '../../lib/support/batches.ts'
import { configMap } from '../support/manifests.js'
import { startWorld, TestClock } from '../support/world.js'

const problem = problemMaker({ Failed: { severity: 'error' } })

const LABELS = { widget: 'yes' }
export const FINALIZER = 'example.com/widget'

/** Every POST makes a thing under a new id, unless its token has been seen. */
class WidgetCloud extends Simulator {
  things = []
  /** While set, a thing that is written is not ready. */
  slow = false
  /** While set, a delete is accepted and does not finish. */
  stuck = false
  #tokens = new Map()

  names() {
    return this.things.map(({ name }) => name).sort()
  }

  named(name) {
    return this.things.find((thing) => thing.name === name)
  }

  routes(app) {
    app.get('/things', () => this.things)
    app.post('/things', ({ body: { token, ...thing } }) => {
      if (thing.size === 'absurd') throw new Refusal(400, {})
      if (!this.#tokens.has(token)) {
        this.#tokens.set(token, { ...thing, id: this.#tokens.size + 1, ready: !this.slow })
        this.things.push(this.#tokens.get(token))
      }
      return this.#tokens.get(token)
    })
    const at = ({ params }) => this.things.find(({ id }) => id === Number(params.id))
    app.patch('/things/:id', (request) => Object.assign(at(request), request.body, { ready: !this.slow }))
    app.delete('/things/:id', (request) => {
      if (this.things.some(({ on }) => on === at(request).name)) throw new Refusal(409, {})
      if (this.stuck) return Object.assign(at(request), { deleting: true })
      return (this.things = this.things.filter((thing) => thing !== at(request)))
    })
  }
}

function driver(type, cloud, limit) {
  const account = { id: 'widgets/account', limit }
  const failure = ({ status, retryIn }) =>
    status < 300
      ? undefined
      : new Failure({ 400: 'invalid', 429: 'throttled' }[status] ?? 'retry', `The cloud answered ${status}`, {
          retryIn,
        })
  const api = { title: 'The cloud', account, baseUrl: cloud.origin, headers: async () => ({}), failure }
  const observed = ({ id, ready }) => ({ outputs: { id }, ready, recheckIn: ready ? undefined : 10_000 })
  const deleting = ({ id }) => ({ outputs: { id }, inProgress: true, recheckIn: 1000 })
  return {
    ...cloudType(type, 'route'),
    account,
    async observe(items, context) {
      const things = await context.once('things', () =>
        callJson(api, context, { path: '/things' }, z.array(z.looseObject({}))),
      )
      return items.map(({ name, spec }) => {
        const thing = things.find((candidate) => candidate.name === name)
        if (!thing) return ABSENT
        if (thing.deleting) return { ownership: 'ours', matches: true, ...deleting(thing) }
        const ownership = thing.foreign ? 'foreign' : thing.tagged ? 'ours' : 'adoptable'
        return { ...observed(thing), ownership, matches: thing.size === spec?.size && thing.on === spec?.on }
      })
    },
    apply: (operations, context) =>
      eachAlone(operations, async ({ action, name, spec, record, found }) => {
        context.forget('things')
        const send = (method, path, body) => callJson(api, context, { method, path, body }, z.any())
        if (action === 'create')
          return observed(await send('POST', '/things', { name, ...spec, tagged: true, token: record.token }))
        if (action === 'update') return observed(await send('PATCH', `/things/${found.outputs.id}`, spec))
        return send('DELETE', `/things/${found.outputs.id}`).then((reply) =>
          reply.deleting ? deleting(reply) : 'gone',
        )
      }),
  }
}

/** A ConfigMap asks for a part, named by its colour, and perhaps for a mount that stands on the part. */
async function resourcesOf(object, kube) {
  const { colour, size = '1', sizeFrom, removal = 'delete', sharing, mounted } = object.data
  const owner = refTo(object)
  const part = { type: 'part', name: colour, owner, removal, sharing }
  const source = sizeFrom && (await kube.get(SERVICE, 'default', sizeFrom))
  const spec =
    size === 'unknown' || (sizeFrom && !source) ? KEEP : { size: source ? String(source.spec.ports[0].port) : size }
  const mount = {
    type: 'mount',
    name: `${owner.name}-mount`,
    owner,
    removal: 'delete',
    needs: [idOf(part)],
    spec: { on: colour },
  }
  return [{ ...part, spec }, ...(mounted ? [mount] : [])]
}

/** It looks after the ConfigMaps of one `class`. */
export function widgets(cloud, { limit, class: ours } = {}) {
  const controller = {
    drivers: ['part', 'mount'].map((type) => driver(type, cloud, limit)),
    finalizers: [FINALIZER],
    legacyLeases: ['widget-operator'],
    selectedBy: [ours],
    keys: async (kube) => (await kube.list(CONFIG_MAP, { labels: LABELS })).map(({ metadata }) => metadata.name),
    async desiredState(name, { kube }) {
      const object = await kube.get(CONFIG_MAP, 'default', name)
      if (!object?.metadata.labels?.widget) return { resources: [] }
      const foreign = object.data.class !== ours
      const managed = !isTerminating(object) && !foreign
      const resources = managed ? await resourcesOf(object, kube) : []
      const failures = (records) => resources.flatMap((resource) => records.get(idOf(resource))?.failure ?? [])
      return {
        resources,
        subjects: [{ kind: CONFIG_MAP, object, managed, foreign }],
        report: (records) => [
          {
            kind: CONFIG_MAP,
            object,
            problems: failures(records).map((failure) =>
              problem('Failed', object, failure.message, { transient: isTransient(failure) }),
            ),
          },
        ],
      }
    },
  }
  return {
    routing: { name: 'widgets', watches: [CONFIG_MAP, SERVICE], keys: [{ kind: CONFIG_MAP, key: '{name}' }] },
    installation: () => ({ objects: [], clusterRules: [allow([...READ, 'patch'], CONFIG_MAP), allow(READ, SERVICE)] }),
    create: () => controller,
  }
}

export const widget = (name, data) => configMap(name, { colour: name, ...data }, { labels: LABELS })

export const keyOf = (name) => ({ cluster: 'test', controller: 'widgets', name })

export async function widgetWorld(t, { limit, ...options } = {}) {
  const clock = new TestClock()
  const cloud = await new WidgetCloud(clock).start()
  t.teardown(() => cloud.close())
  const world = await startWorld(t, { clock, modules: [widgets(cloud, { limit })], ...options })
  return { world, cloud }
}

/** Holds the first call that matches until `release()`. `reached` resolves when it is held. */
export function gate(matches, { after = false } = {}) {
  let arrive, release
  const reached = new Promise((resolve) => (arrive = resolve))
  const opened = new Promise((resolve) => (release = resolve))
  let armed = true
  async function intercept(call, send) {
    if (!armed || !matches(call)) return send()
    armed = false
    const reply = after && send()
    await Promise.allSettled([reply])
    arrive()
    await opened
    return reply || send()
  }
  return { intercept, reached, release }
}
