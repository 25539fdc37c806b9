// What every sandbox does: it sets a world up, shows what changes in it, and leaves nothing behind.
import { existsSync } from 'node:fs'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { setTimeout as pause } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import colors from 'picocolors'
import { resync, type Runtime } from '../../lib/engine/index.ts'
import type { Demo } from './demos/demo.ts'
import { giveEndpoints } from './endpoints.ts'
import type { Kubectl } from './kubectl.ts'
import type { Kubelet } from './kubelet.ts'
import { goOffline } from './offline.ts'

const SETTLING_TIME = 60_000

export type Defer = (cleanUp: () => Promise<unknown>) => void
type Shown = Pick<Demo, 'title' | 'report'>

export interface World {
  clusters: { kubectl: Kubectl; kubelet: Kubelet }[]
  demos: Shown[]
  runtime: Runtime
  /** Printed once everything has settled. */
  welcome: string
}

export const print = (line = ''): void => void process.stdout.write(`${line}\n`)

/** This file runs from the source tree, and from `dist/`. */
export function examplePath(name: string): string {
  let directory = dirname(fileURLToPath(import.meta.url))
  while (!existsSync(join(directory, 'examples')) && directory !== dirname(directory)) directory = dirname(directory)
  return join(directory, 'examples', name)
}

/** Prints what is new or gone in each demo's report, and returns whether all have settled. */
function reporter(demos: Shown[]): () => Promise<boolean> {
  const shown = new Map<Shown, Set<string>>()
  let heading: string | undefined
  return async () => {
    let settled = true
    for (const demo of demos) {
      const report = await demo.report()
      const [before, now] = [shown.get(demo) ?? new Set<string>(), new Set(report.lines)]
      const gone = [...before].filter((line) => !now.has(line)).map((line) => colors.dim(`  - ${line}`))
      const news = [...gone, ...report.lines.filter((line) => !before.has(line)).map((line) => `  + ${line}`)]
      if (news.length > 0 && heading !== demo.title) print(`\n${colors.bold((heading = demo.title))}`)
      news.forEach((line) => print(line))
      shown.set(demo, now)
      settled &&= report.settled
    }
    return settled
  }
}

/** Runs the world until `stop` resolves. */
export async function runWorld(
  stop: Promise<void>,
  build: (directory: string, defer: Defer) => Promise<World>,
): Promise<void> {
  goOffline()
  const stopping = new AbortController()
  void stop.then(() => {
    stopping.abort()
  })
  const directory = await mkdtemp(join(tmpdir(), 'gatehouse-'))
  const cleanUps: (() => Promise<unknown>)[] = [() => rm(directory, { recursive: true, force: true, maxRetries: 5 })]
  try {
    const world = await build(directory, (cleanUp) => cleanUps.unshift(cleanUp))
    const report = reporter(world.demos)
    let welcomeAt = Date.now() + SETTLING_TIME
    while (!stopping.signal.aborted) {
      for (const { kubectl, kubelet } of world.clusters) {
        await giveEndpoints(kubectl)
        await kubelet.sync()
      }
      if (((await report()) && welcomeAt < Infinity) || Date.now() > welcomeAt) {
        // The first resync came before the examples had their endpoints.
        for (const target of world.runtime.targets) await resync(world.runtime, target)
        print(world.welcome)
        welcomeAt = Infinity
      }
      await pause(200)
    }
  } finally {
    for (const cleanUp of cleanUps) await cleanUp().catch(console.error)
  }
}
