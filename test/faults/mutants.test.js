// Breaks each invariant in a copy of the tree, and expects that invariant's test to notice.
import { execFile } from 'node:child_process'
import { cp, mkdtemp, readFile, realpath, rm, symlink, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import t from 'tap'

const MUTANTS = [
  [1, 'an early hint is not rechecked', 'engine/schedule.ts', 'earlyAt === undefined ||', 'true ||'],
  [
    2,
    'release does not ring',
    'engine/worker.ts',
    'if (released) await ringFor(runtime, released)',
    'if (released) return',
  ],
  [3, 'the deadline is not checked', 'engine/context.ts', 'runtime.clock.now() >= deadline', 'false'],
  [
    4,
    'no intent is stored',
    'engine/converge.ts',
    'const intents = writes.map(({ record }) => record)',
    'const intents = []',
  ],
  [5, 'foreign resources are deleted', 'engine/remove.ts', " || seen.ownership === 'foreign'", ''],
  [6, 'an error reads as absence', 'kube/snapshot.ts', 'if (!isNotFound(error)) throw error', ''],
  [7, 'the grace is skipped', 'engine/remove.ts', '(record.purgeAt ?? 0) <= pass.now', 'true'],
  [8, 'the records are never trusted', 'engine/decide.ts', '!record || pass.verify ||', 'true ||'],
  [9, 'a new entry is not read again', 'engine/worker.ts', 'return added.length > 0', 'return false'],
  [10, 'an invalid spec is retried at once', 'engine/decide.ts', "decision.verdict === 'write' && refused", 'false'],
  [11, 'a 429 pauses nobody else', 'engine/context.ts', "failure.kind === 'throttled' &&", 'false &&'],
  [12, 'messages are not redacted', 'engine/pass.ts', 'this.scope.runtime.secrets.redact(text)', 'text'],
]

const copy = await mkdtemp(join(tmpdir(), 'gatehouse-mutant-'))
t.teardown(() => rm(copy, { recursive: true }))
for (const entry of ['lib', 'infra', 'test/support', 'test/engine', 'package.json', 'tsconfig.json'])
  await cp(entry, join(copy, entry), { recursive: true })
await symlink(await realpath('node_modules'), join(copy, 'node_modules'))

function runTestOf(invariant) {
  const outside = Object.entries(process.env).filter(([name]) => !/^(_?TAP|NODE_OPTIONS)/.test(name))
  const env = { ...Object.fromEntries(outside), TAP_GREP: `/^${invariant}:/`, TAP_TIMEOUT: '240' }
  const args = ['--import=tsx', '--import=./test/support/loopback-only.js', 'test/engine/invariants.test.js']
  return new Promise((resolve) =>
    execFile(process.execPath, args, { cwd: copy, env }, (_error, stdout) => resolve(stdout)),
  )
}

t.test('the untouched copy passes', async (t) => t.match(await runTestOf(1), /^ok 1 - 1: .* # time/m))

for (const [invariant, name, file, from, to] of MUTANTS) {
  t.test(`invariant ${invariant}: ${name}`, async (t) => {
    const path = join(copy, 'lib', file)
    const source = await readFile(path, 'utf8')
    t.ok(source.includes(from), 'the mutation still applies')
    await writeFile(path, source.replace(from, to))
    const output = await runTestOf(invariant)
    await writeFile(path, source)
    t.match(output, new RegExp(`^not ok ${invariant} - `, 'm'))
    t.notMatch(output, /timeout!/)
  })
}
