import { plan } from '../../lib/engine/index.ts'

export async function approve(world) {
  const { hash } = (await world.admin('GET', '/admin/api/approve?cluster=test')).json()
  await world.admin('POST', '/admin/api/approve', { cluster: 'test', hash })
  await world.settle()
}

/** What `gatehouse plan` shows. */
export async function planned(world) {
  const { items } = (await world.admin('GET', '/admin/api/plan')).json()
  return items.map(({ action, type, name, held }) => `${action} ${type} ${name}${held ? ' (held)' : ''}`)
}

/** Applies the manifests, and returns the steps of a plan and those that the passes then take. */
export async function planThenRun(world, ...manifests) {
  const lines = (steps) => steps.map(({ action, type, name, error }) => [action, type, name, error].join(' ')).sort()
  await world.kubectl.apply(...manifests)
  const plans = await plan(world.runtime, world.runtime.targets[0])
  world.logs.length = 0
  await world.settle()
  return [lines(plans.flatMap(({ steps }) => steps)), lines(world.logs.flatMap(({ step }) => step ?? []))]
}
