// A restore that comes back in pieces.
import fc from 'fast-check'
import { DAY, MINUTE } from '../../lib/support/time.ts'
import { force, jump, same } from './player.js'

/** The threshold that losing every object of a description passes, and the last few pieces do not. */
export const HOLD = { deletionHold: { objects: 2 } }

const piece = fc.record({
  picks: fc.array(fc.nat(20), { minLength: 1, maxLength: 4 }),
  announced: fc.boolean(),
  pause: fc.constantFrom(0, MINUTE, 2 * DAY),
})

export const restores = fc.record({
  from: fc.constantFrom('manifests', 'a backup', 'a backup with status'),
  pieces: fc.array(piece, { minLength: 2, maxLength: 4 }),
})

async function unseen(world, action) {
  await world.cluster.flush()
  world.dropEvents = true
  await action()
  await world.cluster.flush()
  world.dropEvents = false
}

/** For each object, how to lose it and how to bring it back. */
async function backUp(user, from, implied = []) {
  const { world, objects, namespace } = user
  const { kubectl } = world
  const edits = await user.live()
  const kinds = [...new Set(Object.values(objects).map(({ kind }) => kind))]
  const lists = await Promise.all(kinds.map((kind) => kubectl.list(kind, namespace)))
  return kinds.flatMap((kind, i) =>
    lists[i].flatMap(({ status, metadata: { name, labels, annotations, finalizers }, ...object }) => {
      const where = `${namespace}/${name}`
      const edit = edits.find((it) => objects[it.of].kind === kind && it.name === name)
      if (!edit && !implied.includes(kind)) return []
      async function bringBack() {
        if (from === 'manifests') return edit && user.edit(edit)
        // A restore passes over what exists, as Velero does.
        if (await kubectl.get(kind, where)) return
        await kubectl.create({ ...object, metadata: { namespace, name, labels, annotations, finalizers } })
        if (status && from === 'a backup with status') await kubectl.patch(kind, where, { status }, 'status')
      }
      return [{ lose: () => force(world, kind, where), bringBack }]
    }),
  )
}

/**
 * Every object vanishes, with no event and no finalizer honoured. They return a few at a time, with new UIDs and with
 * resyncs in between. After every pass, all that served before must still serve.
 */
export async function restore(description, context, user, { from, pieces }) {
  const serving = () => description.serving(context)
  const { world } = user
  const before = await serving()
  if (before.length === 0) throw new Error('Nothing serves, so the restore would show nothing')
  const { afterPass } = world
  async function check() {
    const now = new Set(await serving())
    const lost = before.filter((fact) => !now.has(fact))
    same(lost, [], 'Taken down during the restore')
  }
  // With one worker, no pass is seen halfway.
  Object.assign(world, { workers: 1, afterPass: () => Promise.resolve(afterPass()).then(check) })

  const missing = await backUp(user, from, description.implied)
  await unseen(world, () => Promise.all(missing.map(({ lose }) => lose())))
  await world.resync()
  for (const { picks, announced, pause } of pieces) {
    const returning = picks.flatMap((pick) => missing.splice(pick % missing.length, 1))
    const bringBack = async () => {
      for (const object of returning) await object.bringBack()
    }
    await (announced ? bringBack() : unseen(world, bringBack))
    await world.settle()
    world.clock.time += pause
    await world.resync()
  }
  for (const object of missing) await object.bringBack()
  await world.resync()
  await jump(world, MINUTE)
  await check()
  world.afterPass = afterPass
}
