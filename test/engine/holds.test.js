// What serves is not taken down on weak evidence, and what is not ours is not touched.
import { plan } from '../../lib/engine/index.ts'
import { CONFIG_MAP } from '../../lib/kube/kinds.ts'
import { MINUTE } from '../../lib/support/time.ts'
import t from '../support/tap.js'
import { FINALIZER, widget, widgets, widgetWorld } from './widgets.js'

const heldIn = async (world) => (await world.state.work.list('test')).flatMap(({ key, held }) => (held ? key.name : []))

const finalizersOf = async (world, name) => (await world.get(CONFIG_MAP, name)).metadata.finalizers

async function approve(world) {
  const { hash } = (await world.admin('GET', '/admin/api/approve?cluster=test')).json()
  await world.admin('POST', '/admin/api/approve', { cluster: 'test', hash })
  await world.settle()
}

/** As an etcd restore does it: no event, and no finalizer honoured. */
async function lose(world, names) {
  world.dropEvents = true
  for (const name of names) {
    await world.kubectl.patch(CONFIG_MAP, name, { metadata: { finalizers: null } })
    await world.kubectl.delete(CONFIG_MAP, name)
  }
  await world.cluster.flush()
  world.dropEvents = false
}

t.test('a hold lasts until it is empty or approved', async (t) => {
  const { world, cloud } = await widgetWorld(t, { config: { deletionHold: { objects: 2 } } })
  const names = ['a', 'b', 'c', 'd', 'e', 'f']
  await world.apply(...names.map((name) => widget(name)))
  await lose(world, ['a', 'b', 'c', 'd'])
  await world.resync()
  await world.apply(widget('a'), widget('b'), widget('c'))
  await world.advance(MINUTE)
  await world.resync()
  t.strictSame([await heldIn(world), cloud.names()], [['d'], names], 'a restore in pieces does not end it')

  await lose(world, ['e'])
  await world.resync()
  await world.delete(CONFIG_MAP, 'f')
  t.strictSame(await heldIn(world), ['d', 'e'], 'a further loss joins it')
  t.strictSame(cloud.names(), names.slice(0, 5), 'a deletion that we saw does not')

  await approve(world)
  t.strictSame([await heldIn(world), cloud.names()], [[], ['a', 'b', 'c']])
  await lose(world, ['a'])
  await world.resync()
  t.strictSame(cloud.names(), ['b', 'c'], 'afterwards, one loss is no longer held')
})

t.test('what an edit of the configuration would remove is held, however little', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  const use = async (ours, config = {}) => {
    await world.reconfigure({ modules: [widgets(cloud, { class: ours })], config })
    await world.resync()
  }
  await world.apply(widget('a', { mounted: 'yes' }), widget('b'), widget('new', { class: 'other' }))
  await world.reconfigure({ modules: [widgets(cloud, { class: 'other' })] })
  const { items } = (await world.admin('GET', '/admin/api/plan')).json()
  t.strictSame(
    items.map(({ action, name, held, why }) => [action, name, held && why]),
    [
      ['delete', 'a-mount', 'an edit of the configuration left it out'],
      ['delete', 'a', 'an edit of the configuration left it out'],
      ['delete', 'b', 'an edit of the configuration left it out'],
      ['create', 'new', undefined],
    ],
  )
  await use('other')
  await use('other')
  t.strictSame(
    [await heldIn(world), cloud.names()],
    [
      ['a', 'b'],
      ['a', 'a-mount', 'b', 'new'],
    ],
  )
  t.strictSame((await world.counting(() => world.resync())).writes, [])

  await use(undefined)
  t.strictSame(await heldIn(world), ['new'], 'undoing the edit lifts the hold')
  await world.apply(widget('b', { colour: 'red' }))
  t.strictSame(cloud.names(), ['a', 'a-mount', 'new', 'red'], 'and an edit of an object is not held')

  await use('other')
  await world.delete(CONFIG_MAP, 'b')
  t.strictSame(cloud.names(), ['a', 'a-mount', 'new'], 'a held object can still be deleted')
  await approve(world)
  t.strictSame([await heldIn(world), cloud.names(), await finalizersOf(world, 'a')], [[], ['new'], undefined])

  await use(undefined, { deletionHold: { share: 1 } })
  t.strictSame(cloud.names(), ['a', 'a-mount'], 'unless the hold is switched off')
})

t.test('the same finalizer on an object that was never ours is left alone', async (t) => {
  const { world } = await widgetWorld(t)
  const theirs = widget('theirs', { class: 'other' })
  theirs.metadata.finalizers = [FINALIZER]
  await world.apply(theirs, widget('bare', { size: 'unknown' }), widget('served'))
  await world.resync()
  await world.delete(CONFIG_MAP, 'theirs')
  t.strictSame(await finalizersOf(world, 'theirs'), [FINALIZER], 'even while it is being deleted')
  const { items } = (await world.admin('GET', '/admin/api/drain?cluster=test')).json()
  t.strictSame(
    items.filter(({ action }) => action === 'release').map(({ name }) => name),
    ['ConfigMap/default/bare', 'ConfigMap/default/served'],
    'and by a drain',
  )

  world.intercept = (call, send) => (call.name.startsWith('PATCH /api') ? Promise.reject(new Error('refused')) : send())
  for (const name of ['bare', 'served']) await world.patch(CONFIG_MAP, name, { data: { class: 'other' } })
  t.strictSame(await world.records(), [])
  world.intercept = (_call, send) => send()
  await world.advance(MINUTE)
  t.strictSame(
    [await finalizersOf(world, 'bare'), await finalizersOf(world, 'served')],
    [undefined, undefined],
    'one that was ours loses it, even when it has no resource left to show that',
  )
  t.strictSame((await world.state.records.list('test')).records, [])
})

t.test('nothing is created for an object until its finalizer is written', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  const refused = (call) => call.name.startsWith('PATCH') && call.name.endsWith('/a')
  world.intercept = (call, send) => (refused(call) ? Promise.reject(new Error('a policy denies it')) : send())
  await world.apply(widget('a', { mounted: 'yes' }), widget('b'))
  await world.advance(MINUTE)
  t.strictSame(cloud.names(), ['b'])
  t.fits(await world.state.work.list('test'), [{ error: 'a policy denies it' }, { error: undefined }])
  world.intercept = (_call, send) => send()
  const [{ steps }] = await plan(world.runtime, world.runtime.targets[0])
  t.equal(steps.length, 2, 'a plan still lists it')
  await world.advance(2 * MINUTE)
  t.strictSame(cloud.names(), ['a', 'a-mount', 'b'])
})
