// npm run conformance [-- --report | TEST ...]
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { nginxProgram } from '../../infra/sandbox/nginx-program.ts'
import { goOffline } from '../../infra/sandbox/offline.ts'
import { controlPlaneTools, say } from '../../infra/sandbox/tools.ts'
import { messageOf } from '../../lib/contract/index.ts'
import { startCluster } from './cluster.ts'
import { buildSuite, officialCrds } from './go.ts'
import { mayListenOnLowPorts, rerunInPrivateNetwork } from './private-network.ts'
import { isPublished, publish, PUBLISHED, tableOf } from './report.ts'
import { reportIn, runSuite, type Result } from './suite.ts'

const LINES_SHOWN = 12
/** Parts that passed, cleaning up, and stack traces. */
const NOISE = /--- PASS|: Deleting |\.go:\d+$/

const { values, positionals: tests } = parseArgs({ options: { report: { type: 'boolean' } }, allowPositionals: true })

async function show({ name, failed, seconds, output }: Result, directory: string): Promise<void> {
  console.log(`${failed ? 'NOT OK' : 'ok    '} ${name} (${seconds.toFixed(1)} s)`)
  if (!failed) return
  await writeFile(join(directory, `${name}.log`), output.join('\n'))
  const telling = output.filter((line) => !NOISE.test(line))
  for (const line of telling.slice(-LINES_SHOWN)) console.log(`       ${line.trim().slice(0, 300)}`)
}

/** Runs the suite on a cluster of its own, and leaves only the files in the directory. */
async function resultsOf(program: string, directory: string): Promise<Result[]> {
  const interrupted = new AbortController()
  for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => interrupted.abort(new Error('Interrupted')))
  const cleanUps: (() => unknown)[] = []
  const results: Result[] = []
  try {
    say(`Starting a cluster and Gatehouse, with logs in ${directory} ...`)
    const cluster = await startCluster(directory, await officialCrds(), (cleanUp) => cleanUps.unshift(cleanUp))
    for await (const result of runSuite({ program, cluster, directory, tests, signal: interrupted.signal })) {
      results.push(result)
      await show(result, directory)
    }
    return results
  } finally {
    for (const cleanUp of cleanUps) await cleanUp()
  }
}

async function checkReport(path: string): Promise<void> {
  const report = await readFile(path, 'utf8')
  console.log(`\n${tableOf(report)}`)
  if (values.report) await publish(report)
  else if (!(await isPublished(report)))
    throw new Error(`${path} differs from ${PUBLISHED} or its table. To publish it: npm run conformance -- --report`)
}

async function main(): Promise<number> {
  if (values.report && tests.length > 0) throw new Error('A report is of the whole suite: name no tests with --report')
  // Everything is installed first, since a private network has no way out.
  say('Building the suite, which takes a few minutes the first time ...')
  const [program, nginx] = await Promise.all([buildSuite(), nginxProgram(), controlPlaneTools()])
  if (!(await mayListenOnLowPorts())) return rerunInPrivateNetwork()
  if (!nginx.routesTls) say("This nginx has no ssl_preread, so the TLSRoute tests will fail. Debian's build has it.")
  goOffline()

  const directory = await mkdtemp(join(tmpdir(), 'gatehouse-conformance-'))
  const results = await resultsOf(program, directory)
  const failures = results.filter(({ failed }) => failed).map(({ name }) => name)
  console.log(
    `\n${results.length - failures.length} passed, ${failures.length} failed, in ${process.uptime().toFixed()} s`,
  )
  if (failures.length > 0) throw new Error(`Failed: ${failures.join(' ')}\nThe logs are in ${directory}`)
  if (tests.length === 0) await checkReport(reportIn(directory))
  await rm(directory, { recursive: true, force: true, maxRetries: 5 })
  return 0
}

process.exitCode = await main().catch((error: unknown) => {
  say(messageOf(error))
  return 1
})
