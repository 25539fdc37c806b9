import { ComputeSimulator } from '../../infra/sandbox/simulators/compute/index.ts'
import { certificateKind } from '../../lib/controllers/managed-certificate/routing.ts'
import { INGRESS } from '../../lib/kube/kinds.ts'
import { metadata } from '../support/manifests.js'
import { startWorld, TestClock } from '../support/world.js'

export const MCRT = certificateKind('networking.gke.io')
export const PRE_SHARED = 'ingress.gcp.kubernetes.io/pre-shared-cert'
export const NAMES = 'networking.gke.io/managed-certificates'
export const COMPUTE = 'compute-certificate'

export const certificate = (where, domains, annotations) => ({
  apiVersion: 'networking.gke.io/v1',
  kind: 'ManagedCertificate',
  metadata: metadata(where, { annotations }),
  spec: { domains },
})

export const naming = (where, names, { annotations, ...spec } = {}) => ({
  apiVersion: 'networking.k8s.io/v1',
  kind: 'Ingress',
  metadata: metadata(where, { annotations: { [NAMES]: names, ...annotations } }),
  spec: { defaultBackend: { service: { name: 'web', port: { number: 80 } } }, ...spec },
})

export const entriesOf = (ingress, annotation) =>
  (ingress?.metadata.annotations?.[annotation] ?? '').split(',').filter(Boolean)

/** What the tests of both providers ask of a world. */
export const lookingAt = (world, annotation) => ({
  /** Unlike `world.advance`, it makes one pass for all that fell due, and not one for every poll on the way. */
  async jump(milliseconds) {
    world.clock.time += milliseconds
    await world.settle()
  },
  status: async (where = 'web') => (await world.get(MCRT, where)).status,
  attached: async (where = 'site') => entriesOf(await world.get(INGRESS, where), annotation),
  messages: async (name, reason) => (await world.events(name, reason)).map(({ message }) => message),
  async metric(name) {
    const { body } = await world.admin('GET', '/metrics')
    const line = body.split('\n').find((line) => line.startsWith(name))
    return line && Number(line.split(' ').at(-1))
  },
})

export async function startCompute(t, clock) {
  const compute = await new ComputeSimulator(clock).start()
  t.teardown(() => compute.close())
  return compute
}

/** A world with a simulated project, whose proxies follow the Ingresses after every pass. */
export async function computeWorld(t, { settings, delivery = 'operation', ...options } = {}) {
  const clock = new TestClock()
  const compute = await startCompute(t, clock)
  compute.delivery = delivery
  const { project } = compute
  const sections = { certificates: { gcp: compute.settings(), ...settings } }
  const world = await startWorld(t, { clock, sections, ...options })
  const context = {
    ...{ world, compute, project },
    ...lookingAt(world, PRE_SHARED),
    /** Names that a proxy holds on to, whatever the Ingresses say. */
    held: [],
    /** Called with the names on each Ingress, after every pass. */
    check: () => {},
    async followIngresses() {
      const lists = (await world.kubectl.list(INGRESS)).map((ingress) => entriesOf(ingress, PRE_SHARED))
      project.serve([...lists.flat(), ...context.held])
      lists.forEach((names) => context.check(names))
    },
    names: () => [...project.certificates.keys()],
    nameFor: (...domains) => [...project.certificates.values()].findLast((c) => `${c.domains}` === `${domains}`)?.name,
    inserts: () => compute.writes.filter(({ method }) => method === 'POST'),
    /** Google finishes with every certificate that is attached, and a resync notices. */
    async provision() {
      await context.followIngresses()
      project.provisioningTime = 0
      compute.catchUp()
      project.provisioningTime = Infinity
      await world.resync()
    },
    /** The object `web`, active and on the Ingress `site`. Returns the certificate's name. */
    async serving() {
      await world.apply(certificate('web', ['a.example.com']), naming('site', 'web'))
      await context.provision()
      return context.nameFor('a.example.com')
    },
  }
  world.afterPass = context.followIngresses
  return context
}

/** As if the table had been deleted and made again. */
export async function loseTable(world) {
  const { state } = world
  for (const { key, ...record } of (await state.records.list('test')).records) await state.records.delete(key, record)
  await world.reconfigure()
}
