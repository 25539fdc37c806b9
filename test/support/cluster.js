import { once } from 'node:events'
import { mkdtemp, rm } from 'node:fs/promises'
import { createSecureServer } from 'node:http2'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { ControlPlane } from '../../infra/sandbox/control-plane.ts'
import { install } from '../../infra/sandbox/install.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { modulesFor, SECTIONS } from '../../lib/controllers/index.ts'
import { pathOf } from '../../lib/kube/api.ts'
import { CRD, EVENT, kindOf, LEASE, NAMESPACE, POD, ROLE, ROLE_BINDING, SERVICE_ACCOUNT } from '../../lib/kube/kinds.ts'
import { installManifests } from '../../lib/manifests/install.ts'
import { inParallel } from '../../lib/support/batches.ts'
import { digest } from '../../lib/support/hash.ts'
import { afterAll } from './tap.js'

// No controller watches this kind. A write to it shows when the audit webhook has caught up.
const SENTINEL = kindOf('v1', 'PodTemplate', 'podtemplates')

/** The audit policy is read at start, so it names from the outset what any controller watches. */
const AUDITED = [
  SENTINEL,
  ...modulesFor({
    ...Object.fromEntries(Object.keys(SECTIONS).map((name) => [name, {}])),
    certificates: { apiGroup: 'networking.gke.io' },
  }).flatMap(({ routing }) => routing.watches),
]

/** Besides those, what tests and installations leave behind. Custom resources go before their CRDs. */
const LEFT_BEHIND = [
  ...[EVENT, LEASE, POD, ROLE, ROLE_BINDING, kindOf('apps/v1', 'ReplicaSet', 'replicasets')],
  kindOf(
    'admissionregistration.k8s.io/v1',
    'ValidatingWebhookConfiguration',
    'validatingwebhookconfigurations',
    'cluster',
  ),
]

const byPath = (kinds) => new Map(kinds.map((kind) => [pathOf(kind), kind]))

/** A real control plane whose audit webhook posts to a relay, which hands each batch to whoever listens. */
export class TestCluster {
  listeners = new Set()
  #audited = byPath(AUDITED)
  /** By the controllers of this test file. */
  #watched = new Map()
  #deliveries = new Set()
  #sentinels = new Map()
  #flushes = 0
  #installed = {}
  #permanent = new Set()
  #started = false

  static async create() {
    const cluster = new TestCluster()
    cluster.plane = await ControlPlane.prepare(await mkdtemp(join(tmpdir(), 'gatehouse-test-')))
    cluster.kubectl = cluster.plane.kubectl
    // Over HTTP/2 the batches share one connection, and so arrive in order.
    cluster.relay = createSecureServer(cluster.plane.tls, (request, response) => cluster.#relay(request, response))
    await once(cluster.relay.listen(0, '127.0.0.1'), 'listening')
    return cluster
  }

  /** Makes the cluster ready for these controllers, and returns a token with just their rights. */
  async prepareFor(modules, namespace = 'gatehouse-system') {
    const watched = byPath(modules.flatMap(({ routing }) => routing.watches))
    const isAudited = [...watched.keys()].every((path) => this.#audited.has(path))
    this.#watched = new Map([...this.#watched, ...watched])
    this.#audited = new Map([...this.#audited, ...watched])
    if (!this.#started) {
      await this.plane.start(this.#audit())
      await this.#keepWhatExists()
    } else if (!isAudited) await this.restart()
    this.#started = true

    const manifests = installManifests(modules, namespace)
    if (this.#installed.hash !== digest(manifests)) {
      this.#installed = { hash: digest(manifests), token: await install(this.kubectl, modules, namespace), manifests }
    } else await this.kubectl.apply(...manifests.filter(({ kind }) => kind.endsWith('Class')))
    return this.#installed.token
  }

  /** Starts garbage collection and namespace deletion, which most tests do without. */
  async withControllerManager() {
    await this.plane.startControllerManager()
    await this.kubectl.delete(SERVICE_ACCOUNT, 'default/default')
    await until('the controller manager', () => this.kubectl.get(SERVICE_ACCOUNT, 'default/default'))
  }

  /** Runs `during` while the API server is down. */
  async restart(during) {
    await this.plane.stopApiServer()
    try {
      await during?.()
    } finally {
      await this.plane.startApiServer(this.#audit())
    }
  }

  /** Resolves when everything written so far has been delivered. */
  async flush() {
    const name = `sentinel-${++this.#flushes}`
    const seen = new Promise((resolve) => this.#sentinels.set(name, resolve))
    await this.kubectl.delete(SENTINEL, name)
    await seen
    await Promise.all(this.#deliveries)
  }

  /** Removes what a test left, apart from namespaces and the installation. */
  async clean() {
    const installed = new Set(this.#installed.manifests.map(({ kind, metadata }) => `${kind}/${metadata.name}`))
    const kinds = [...this.#watched.values(), EVENT].filter(({ kind }) => kind !== NAMESPACE.kind && kind !== CRD.kind)
    await this.#remove(
      kinds,
      ({ kind, metadata }) => installed.has(`${kind}/${metadata.name}`) && !kind.endsWith('Class'),
    )
  }

  /** Returns the cluster to how it started, so that no test file depends on which ran before it. */
  async reset() {
    if (!this.#installed.manifests) return
    await this.plane.stopControllerManager()
    const kinds = [...this.#audited.values(), ...LEFT_BEHIND].filter((kind) => kind !== NAMESPACE && kind !== CRD)
    await this.#remove(kinds)
    await this.#remove([CRD, NAMESPACE])
    // With no controller manager, nobody else tells a namespace that it is empty.
    await inParallel(await this.#newObjects(NAMESPACE), ({ metadata }) => {
      const body = { metadata: { name: metadata.name }, spec: { finalizers: [] } }
      return this.kubectl.api.request({
        method: 'PUT',
        path: pathOf(NAMESPACE, undefined, metadata.name, 'finalize'),
        body,
      })
    })
    await until('the CRDs to go', async () => (await this.#newObjects(CRD)).length === 0)
    this.kubectl.forgetKinds()
    this.listeners.clear()
    this.#watched.clear()
    this.#installed = {}
    await this.flush()
  }

  /** For a test that has deleted or changed part of the installation. */
  forgetInstallation() {
    this.#installed.hash = undefined
  }

  async close() {
    await this.plane.stop()
    this.relay.close()
    await rm(this.plane.directory, { recursive: true, force: true, maxRetries: 5 })
  }

  #audit() {
    return {
      url: `https://127.0.0.1:${this.relay.address().port}/`,
      token: 'relay',
      watched: [...this.#audited.values()],
    }
  }

  async #keepWhatExists() {
    await until('the kubernetes Service', () =>
      this.kubectl.api.request({ path: '/api/v1/namespaces/default/services/kubernetes' }),
    )
    const objects = await inParallel([...this.#audited.values(), ...LEFT_BEHIND], (kind) => this.#newObjects(kind))
    this.#permanent = new Set(objects.flat().map(({ metadata }) => metadata.uid))
  }

  async #newObjects(kind) {
    const objects = await this.kubectl.list(kind).catch(() => [])
    return objects.filter(({ metadata }) => !this.#permanent.has(metadata.uid) && !metadata.name.startsWith('system:'))
  }

  async #remove(kinds, isKept = () => false) {
    await inParallel(kinds, async (kind) => {
      const left = (await this.#newObjects(kind)).filter((object) => !isKept(object))
      await inParallel(left, async ({ metadata: { namespace = '', name, finalizers } }) => {
        if (finalizers) await this.kubectl.patch(kind, `${namespace}/${name}`, { metadata: { finalizers: null } })
        await this.kubectl.delete(kind, `${namespace}/${name}`)
      })
    })
  }

  #relay(request, response) {
    const delivery = (async () => {
      const body = await text(request).catch(() => '')
      await Promise.all([...this.listeners].map((listener) => body && listener(body)))
      response.end()
      for (const [, name] of body.matchAll(/"name":"(sentinel-\d+)"/g)) this.#sentinels.get(name)?.()
    })().finally(() => this.#deliveries.delete(delivery))
    this.#deliveries.add(delivery)
  }
}

let shared

/** The control plane of this job, started at first use. */
export function sharedCluster() {
  if (!shared) afterAll(async () => (await shared).close())
  shared ??= TestCluster.create()
  return shared
}

let second

/** Another control plane, for a test of two clusters. It ends with the test file. */
export function secondCluster() {
  if (!second) afterAll(closeSecondCluster)
  second ??= TestCluster.create()
  return second
}

async function closeSecondCluster() {
  const closing = second
  second = undefined
  await (await closing)?.close()
}

export const resetSharedCluster = async () => Promise.all([(await shared)?.reset(), closeSecondCluster()])
