// Breaks each invariant in a copy of the tree, and expects that invariant's test to notice.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { cp, mkdtemp, readFile, realpath, rm, symlink, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Parser } from 'tap-parser'
import t, { soakOnly } from '../support/tap.js'

const MUTANTS = [
  [1, 'an early hint is not rechecked', 'engine/queue/schedule.ts', 'earlyAt === undefined ||', 'true ||'],
  [2, 'release does not enqueue', 'engine/queue/worker.ts', 'return requeue(runtime, released)', 'return'],
  [3, 'the deadline is not checked', 'engine/reconcile/scope.ts', 'runtime.clock.now() >= startedAt +', 'false &&'],
  [
    4,
    'no intent is stored',
    'engine/reconcile/apply.ts',
    'intents = writes.map(({ record }) => record)',
    'intents = []',
  ],
  [5, 'foreign resources are deleted', 'engine/reconcile/remove.ts', " || seen.ownership === 'foreign'", ''],
  [6, 'an error reads as absence', 'kube/snapshot.ts', 'if (!isNotFound(error)) throw error', ''],
  [7, 'the grace is skipped', 'engine/reconcile/remove.ts', '(record.purgeAt ?? 0) <= pass.now', 'true'],
  [8, 'the records are never trusted', 'engine/reconcile/decide.ts', '!record || pass.verify ||', 'true ||'],
  [9, 'a new dependency is not read again', 'engine/queue/run-pass.ts', 'return added.length > 0', 'return false'],
  [
    10,
    'an invalid spec is retried at once',
    'engine/reconcile/decide.ts',
    "decision.verdict === 'write' && refused",
    'false',
  ],
  [11, 'a 429 pauses nobody else', 'engine/reconcile/scope.ts', "failure.kind === 'throttled'", 'false'],
  [12, 'messages are not redacted', 'engine/runtime.ts', 'secrets.redact(messageOf(what))', 'messageOf(what)'],
]

/** Runs one invariant's test in a copy of the tree, and sorts what failed into assertions and anything else. */
async function runTestOf(t, invariant, file, mutate) {
  const copy = await mkdtemp(join(tmpdir(), 'gatehouse-mutant-'))
  t.teardown(() => rm(copy, { recursive: true }))
  for (const entry of ['lib', 'infra', 'test/support', 'test/engine', 'package.json', 'tsconfig.json'])
    await cp(entry, join(copy, entry), { recursive: true })
  await symlink(await realpath('node_modules'), join(copy, 'node_modules'))
  await writeFile(join(copy, 'lib', file), mutate(await readFile(join('lib', file), 'utf8')))

  const outside = Object.entries(process.env).filter(([name]) => !/^(_?TAP|NODE_OPTIONS)/.test(name))
  const env = { ...Object.fromEntries(outside), TAP_GREP: `/^${invariant}:/`, TAP_TIMEOUT: '240' }
  const args = ['--import=tsx', '--import=./test/support/loopback-only.js', 'test/engine/invariants.test.js']
  const { stdout } = spawn(process.execPath, args, { cwd: copy, env, stdio: ['ignore', 'pipe', 'ignore'] })
  const results = []
  await once(
    stdout.pipe(new Parser()).on('result', (result) => result.skip || results.push(result)),
    'complete',
  )
  // Only a comparison has a diff. A cluster that does not start, or any other exception, has none.
  const failures = results.filter(({ ok }) => !ok)
  return { ran: results.length, refuted: failures.filter(({ diag }) => diag?.diff).length, failures: failures.length }
}

t.test('every mutation applies to exactly one place', async (t) => {
  for (const [, name, file, from] of MUTANTS)
    t.equal((await readFile(join('lib', file), 'utf8')).split(from).length, 2, name)
})

t.test('an untouched copy passes', soakOnly, async (t) => {
  const { ran, failures } = await runTestOf(t, 1, 'engine/index.ts', (source) => source)
  t.strictSame([ran > 0, failures], [true, 0])
})

t.test('a copy whose cluster fails to start does not count as caught', soakOnly, async (t) => {
  const withUnknownFlag = (source) => source.replace('--audit-webhook-batch-max-wait', '--no-such-flag')
  const { refuted, failures } = await runTestOf(t, 1, 'manifests/audit.ts', withUnknownFlag)
  t.strictSame([refuted, failures > 0], [0, true])
})

for (const [invariant, name, file, from, to] of MUTANTS) {
  t.test(`invariant ${invariant}: ${name}`, soakOnly, async (t) => {
    const { refuted } = await runTestOf(t, invariant, file, (source) => source.replace(from, to))
    t.ok(refuted > 0, 'an assertion of its test fails')
  })
}
