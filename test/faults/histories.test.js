// Random histories of edits and mishaps must end where the cluster says, and stay there in silence. A restore that
// follows must take nothing down.
import fc from 'fast-check'
import { DAY, MINUTE } from '../../lib/support/time.ts'
import t from '../support/tap.js'
import { approve } from './approve.js'
import { protectedRoutes } from './controllers/access.js'
import { cloudflare } from './controllers/cloudflare.js'
import { CONTROLLERS } from './controllers/index.js'
import { widgets } from './controllers/widgets.js'
import { editsOf, forAll, historiesOf, isChosen, isSilent, jump, play, ripen, same, User } from './player.js'
import { HOLD, restore, restores } from './restore.js'

/** Lets every overlap and grace period end. */
async function finish(description, context) {
  const { world } = context
  await world.settle()
  await ripen(description, context)
  for (const wait of [DAY, 10 * MINUTE]) await jump(world, wait)
}

async function endsWhereTheClusterSays(description, context, user) {
  await finish(description, context)
  const edits = await user.live()
  const live = Object.fromEntries(Object.keys(user.objects).map((of) => [of, edits.filter((it) => it.of === of)]))
  same(await description.actual(context), await description.expected(live, context), 'The end')
  await isSilent(context.world)
}

for (const description of [...CONTROLLERS, protectedRoutes, widgets].filter(isChosen))
  t.test(description.name, async (t) => {
    await t.resolves(
      forAll(fc.tuple(historiesOf(description), restores), async (scope, [history, pieces]) => {
        const context = await description.start(scope, { config: HOLD })
        const { world } = context
        const user = new User(world, description)
        await user.furnish(({ needed }) => needed)
        await play(user, history)
        // What an invalid object keeps depends on its past, so the end is compared once all are valid again.
        await user.mend()
        await approve(world)
        await endsWhereTheClusterSays(description, context, user)

        await user.furnish()
        await finish(description, context)
        await restore(description, context, user, pieces)
        // An object that Gatehouse made, and that nothing needs any more, is in no manifest. Its hold lasts.
        if (description.implied && pieces.from === 'manifests') await approve(world)
        await endsWhereTheClusterSays(description, context, user)
      }),
    )
  })

t.test('workers that remember nothing leave a resync nothing to do, after any edit', async (t) => {
  await t.resolves(
    forAll(fc.array(editsOf(cloudflare), { minLength: 4, maxLength: 14, size: 'max' }), async (scope, edits) => {
      const { world } = await cloudflare.start(scope, { cold: true })
      const user = new User(world, cloudflare)
      for (const edit of edits) {
        await user.edit(edit)
        await world.settle()
        await world.resync()
        same((await world.state.clusters.heartbeats('test'))[0].marked, 0, 'The keys that a resync marked')
      }
    }),
  )
})
