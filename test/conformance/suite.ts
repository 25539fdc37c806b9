import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createWriteStream, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import type { Cluster } from './cluster.ts'

export interface Result {
  name: string
  /** It failed, or it or a part of it was skipped. */
  failed: boolean
  seconds: number
  output: string[]
}

export interface Run {
  program: string
  cluster: Cluster
  directory: string
  /** With none, every test of a claimed feature runs. */
  tests: string[]
  signal: AbortSignal
}

/** Lower than the suite's own 3 to 5 minutes, so that a failure shows sooner. The other limits are the suite's. */
const WAITS = ['GatewayMustHaveAddress', 'GatewayMustHaveCondition', 'ListenerSetMustHaveCondition']
const TIMEOUTS = [...WAITS.map((name) => `${name}:60`), 'NamespacesMustBeReady:120'].join(';')

/** With `-test.v=test2json`, Go says whose output follows, and gives each result as soon as it is known. */
const MARKER = /^\s*(?:=== \w+|--- (PASS|FAIL|SKIP):) +TestConformance(?:\/([^/\s]+))?(\/\S+)?(?: \(([\d.]+)s\))?/
const FRAME = '\x16'
const SET_UP = 'set-up'

export const reportIn = (directory: string): string => join(directory, 'report.yaml')

function flagsFor({ cluster, directory }: Run): string[] {
  const { name, version } = JSON.parse(readFileSync('package.json', 'utf8')) as { name: string; version: string }
  return Object.entries({
    'test.v': 'test2json',
    'test.parallel': 4,
    'test.timeout': '40m',
    'gateway-class': cluster.gatewayClass,
    'usable-address': cluster.freeAddress,
    // A Service refuses a loopback address in `externalIPs`.
    'unusable-address': '127.0.0.2',
    'timeout-config-overrides': TIMEOUTS,
    // The whole cluster is thrown away.
    'cleanup-base-resources': false,
    'report-output': reportIn(directory),
    project: name,
    version,
  }).map(([flag, value]) => `-${flag}=${value}`)
}

/** Yields each test's result as it ends. A failure outside any test is a result too. All output goes to `suite.log`. */
export async function* runSuite(run: Run): AsyncGenerator<Result> {
  const { program, cluster, directory, tests, signal } = run
  const env = { ...process.env, KUBECONFIG: cluster.kubeconfig }
  const suite = spawn(program, [...flagsFor(run), ...tests], { env, signal, stdio: ['ignore', 'pipe', 'inherit'] })
  const ended = once(suite, 'close').catch(() => [null])
  suite.stdout.pipe(createWriteStream(join(directory, 'suite.log')))

  const results = new Map<string, Result>()
  function resultOf(name: string): Result {
    const result = results.get(name) ?? { name, failed: false, seconds: 0, output: [] }
    results.set(name, result)
    return result
  }

  let current = resultOf(SET_UP)
  for await (const framed of createInterface(suite.stdout)) {
    const line = framed.replace(FRAME, '')
    const [marker, verdict, name = SET_UP, subtest, seconds] = MARKER.exec(line) ?? []
    if (marker) current = resultOf(name)
    if (verdict ?? !line.startsWith('=== ')) current.output.push(line)
    if (!verdict || name === SET_UP) continue
    current.failed ||= verdict !== 'PASS'
    if (!subtest) yield { ...current, seconds: Number(seconds) }
  }
  const [code] = (await ended) as [number | null]
  signal.throwIfAborted()
  if (code !== 0 && ![...results.values()].some(({ failed }) => failed)) yield { ...resultOf(SET_UP), failed: true }
}
