// A plan lists the steps that the passes then take: all of them, no others, and none more often than it is taken.
// Left out are the removals that wait for approval, which a plan lists apart, and the purge that follows a soft delete
// when its grace period ends, which that step announces.
import fc from 'fast-check'
import { idOf } from '../../lib/contract/index.ts'
import { plan } from '../../lib/engine/index.ts'
import { CHALLENGE } from '../../lib/providers/acme/challenge-driver.ts'
import { VALIDATION } from '../../lib/providers/validation-driver.ts'
import { removalAction } from '../../lib/support/upcoming.ts'
import t from '../support/tap.js'
import { CONTROLLERS } from './controllers/index.js'
import { editsOf, forAll, isChosen, ripen, same, User } from './player.js'

/** Only ACM's reply gives the first label of a validation record, and so shows whether the record exists already. */
const lineOf = ({ action, type, name }) =>
  type === VALIDATION
    ? `${action.replace('adopt', 'create')} ${type} ${name.replace(/^[^.]+/, '_')}`
    : `${action} ${type} ${name}`

const sorted = (lines) => [...new Set(lines)].sort()
const count = (lines, line) => lines.filter((other) => other === line).length

/**
 * Keys run in no fixed order. An object may be back before its key has missed it, so that its resource just stays, or
 * be gone before another key has adopted or updated it.
 */
function withoutRaces(lines, planned) {
  const isPlanned = (action, line) => planned.includes(line.replace(/^\S+/, action))
  const mayStay = (line) => isPlanned('soft-delete', line) && isPlanned('revive', line)
  const mayBeGone = (line) =>
    (line.startsWith('adopt ') && isPlanned('create', line)) ||
    (line.startsWith('update ') && isPlanned('delete', line))
  // An authority may remember a validation, and then asks for no record.
  const mayBeNeedless = (line) => line.includes(` ${CHALLENGE} `)
  return lines.filter((line) => !mayStay(line) && !mayBeGone(line) && !mayBeNeedless(line))
}

/** The records that wait for approval, with those that they need. */
function heldIn(records) {
  const held = records.filter(({ deselected }) => deselected)
  const isNeeded = (record) =>
    held.some(({ key, needs }) => key.name === record.key.name && needs?.includes(idOf(record)))
  return [...held, ...records.filter(isNeeded)]
}

async function compare(description, context, after = 'the first objects') {
  const { world } = context
  const shown = (step) => lineOf(step).replace(description.unforeseeable ?? /$^/, '')
  // A deletion that has not been announced yet would be planned as held.
  await world.cluster.flush()
  const plans = (await Promise.all(world.runtime.targets.map((target) => plan(world.runtime, target)))).flat()
  same(
    plans.flatMap(({ error }) => error ?? []),
    [],
    'The errors of the plan',
  )
  const listed = plans.flatMap(({ steps }) => steps).map(shown)

  world.logs = []
  await world.resync()
  await ripen(description, context)
  const logged = world.logs.flatMap(({ step }) => (step && !step.error ? shown(step) : []))
  const [planned, taken] = [listed, logged].map((lines) => withoutRaces(lines, listed))
  // What an edit of an object replaces is held if a setting was edited along with it. A plan takes it for deleted.
  const held = heldIn(await world.records()).map((it) => shown({ ...it, action: removalAction(it.removal, 0) }))
  const mostListed = (line) => Math.max(1, count(taken, line)) + (description.mergeable?.test(line) ? 1 : 0)
  const untaken = planned.filter((line) => !taken.includes(line) && !held.includes(line))
  const moot = await Promise.all(untaken.map((line) => description.isMoot?.(context, line, planned)))
  const differences = {
    unplanned: sorted(taken.filter((line) => !planned.includes(line))),
    'not taken': sorted(untaken.filter((_, i) => !moot[i])),
    repeated: sorted(planned.filter((line) => count(planned, line) > mostListed(line))),
  }
  same(differences, { unplanned: [], 'not taken': [], repeated: [] }, `The plan after ${after}`)
}

/** A few rounds of edits, and then one for each edit of the configuration. In those, no object vanishes unseen. */
function roundsOf(description) {
  const edits = (minLength, maxLength, removals) => fc.array(editsOf(description, removals), { minLength, maxLength })
  const settings = Object.keys(description.settings).map((setting) =>
    fc.tuple(edits(0, 2, ['politely']), fc.constant(setting)),
  )
  return fc.tuple(fc.array(fc.tuple(edits(2, 4)), { minLength: 2, maxLength: 4 }), fc.tuple(...settings))
}

for (const description of CONTROLLERS.filter(isChosen))
  t.test(description.name, async (t) => {
    await t.resolves(
      forAll(roundsOf(description), async (scope, rounds) => {
        const context = await description.start(scope)
        const { world } = context
        const user = new User(world, description)
        await user.furnish()
        await compare(description, context)
        for (const [edits, setting] of rounds.flat()) {
          if (setting) await world.reconfigure({ sections: description.settings[setting](world.options.sections) })
          for (const edit of edits) await user.edit(edit)
          await compare(description, context, setting ?? JSON.stringify(edits))
        }
      }),
    )
  })
