// Runs the test files, or those under the paths given, in a few long-lived jobs. Each job loads the code and starts a
// control plane once, and then takes one file after another. It ends with what was skipped, and why.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { relative } from 'node:path'
import { Parser } from 'tap-parser'

// A job often waits for its API server, so it takes one more than there are cores to keep them busy.
const JOBS = Number(process.env.TEST_JOBS ?? Math.min(4, availableParallelism() + 1))
// In seconds, for a whole job. It only ends one that hangs, so it leaves room for a slow machine.
const TAP_TIMEOUT = process.env.SOAK ? '86400' : '7200'

/** A guess at how long a file takes. Random histories take longest, and then fault points. */
function weightOf(file) {
  const text = readFileSync(file, 'utf8')
  return text.length * (text.includes('forAll(') ? 1000 : text.includes('crashTest(') ? 50 : 1)
}

const paths = process.argv.slice(2).map((path) => relative('.', path))
const files = readdirSync('test', { recursive: true })
  .map((name) => `test/${name}`)
  .filter((file) => file.endsWith('.test.js') && (paths.length === 0 || paths.some((path) => file.startsWith(path))))
  .map((file) => ({ file, weight: weightOf(file) }))
  // The longest go first, so that no job is left alone with a slow one at the end.
  .sort((a, b) => b.weight - a.weight)
  .map(({ file }) => file)
if (files.length === 0) throw new Error(`There is no test file under ${paths.join(' or ')}`)

const unfinished = new Set(files)
const counts = { passed: 0, failed: 0 }
const skipped = new Map()

function count({ ok, skip, fullname }) {
  if (skip) skipped.set(skip, [...(skipped.get(skip) ?? []), fullname])
  else counts[ok ? 'passed' : 'failed']++
}

/** Prints a line for each file, and all that a file printed if it failed. */
async function runJob() {
  const job = fork('test/support/job.js', {
    // Node and the control plane both get more memory, and so spend less time collecting garbage.
    execArgv: ['--max-semi-space-size=64', '--import=tsx', '--import=./test/support/loopback-only.js'],
    env: { ...process.env, TAP_TIMEOUT, GOGC: '400' },
    stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
  })
  job.on('message', (message) => message === 'next' && job.send({ file: files.shift() }))
  let output = ''
  const parser = job.stdout.pipe(new Parser())
  parser.on('line', (line) => (output += line))
  parser.on('result', count)
  parser.on('assert', ({ ok, name, time = 0 }) => {
    if (!ok || process.env.TEST_VERBOSE) process.stdout.write(output)
    output = ''
    unfinished.delete(name)
    console.log(`${ok ? 'ok    ' : 'NOT OK'} ${name} (${(time / 1000).toFixed(1)} s)`)
  })
  const [code, signal] = await once(job, 'close')
  if (code === 0) return
  process.exitCode = 1
  console.log(`${output}A job ended with ${signal ?? `the code ${code}`}.`)
}

await Promise.all(Array.from({ length: Math.min(JOBS, files.length) }, runJob))

for (const [reason, names] of skipped) console.log([`\nSkipped, because ${reason}:`, ...names.sort()].join('\n  '))
if (unfinished.size > 0) console.log(['\nThese files did not finish:', ...unfinished].join('\n  '))
if (unfinished.size + counts.failed > 0) process.exitCode = 1
console.log(`\n${counts.passed} passed, ${counts.failed} failed, ${[...skipped.values()].flat().length} skipped`)
