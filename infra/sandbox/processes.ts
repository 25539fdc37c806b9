import { spawn, type SpawnOptions } from 'node:child_process'
import { randomInt } from 'node:crypto'
import { once } from 'node:events'
import { closeSync, openSync, readFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { basename } from 'node:path'
import { setTimeout as pause } from 'node:timers/promises'
import { messageOf } from '../../lib/contract/index.ts'

export interface Child {
  /** Throws, with the end of its log, if it has ended. */
  assertRunning(): void
  stop(): Promise<void>
}

// A shell holds the other end of a pipe from us, and ends the program when that closes. So even if we are killed
// with SIGKILL, nothing is left behind.
const watchdog = (signal: string): string =>
  `exec 3<&0; "$@" </dev/null 3<&- & child=$!; (read -r _ <&3; kill -s ${signal} $child) & dog=$!; wait $child; kill $dog; wait`

export interface ChildOptions extends Pick<SpawnOptions, 'env' | 'cwd'> {
  /** A program with children of its own, such as nginx, needs the chance to end them. */
  stopWith?: 'KILL' | 'TERM'
}

/** Starts a program that cannot outlive this process. */
export function startChild(
  program: string,
  args: string[],
  log: string,
  { stopWith = 'KILL', ...options }: ChildOptions = {},
): Child {
  const output = openSync(log, 'a')
  const child = spawn('/bin/sh', ['-c', watchdog(stopWith), 'sh', program, ...args], {
    ...options,
    detached: true,
    stdio: ['pipe', output, output],
  })
  closeSync(output)
  const exited = once(child, 'exit')
  return {
    assertRunning() {
      if (child.exitCode === null && child.signalCode === null) return
      throw new ChildEnded(`${basename(program)} has stopped:\n${readFileSync(log, 'utf8').slice(-1500)}`)
    },
    async stop() {
      child.stdin?.destroy()
      await exited
    },
  }
}

export class ChildEnded extends Error {}

/** Below the ports that the system hands out, or any outgoing connection could take it before its program has. */
export async function freePort(host = '127.0.0.1'): Promise<number> {
  const port = randomInt(10_000, 32_768)
  const server = createServer().listen(port, host)
  try {
    await once(server, 'listening')
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return freePort(host)
    throw error
  }
  await once(server.close(), 'close')
  return port
}

/** Waits for a condition and returns its value. A check that throws counts as not yet, unless a child has ended. */
export async function until<T>(
  what: string,
  check: () => T | Promise<T>,
  timeout = 120_000,
): Promise<Exclude<T, false | undefined | null>> {
  const deadline = Date.now() + timeout
  let problem = ''
  for (let wait = 5; Date.now() < deadline; wait = Math.min(100, wait * 1.5)) {
    try {
      const value = await check()
      if (value) return value as Exclude<T, false | undefined | null>
    } catch (error) {
      if (error instanceof ChildEnded) throw error
      problem = `: ${messageOf(error)}`
    }
    await pause(wait)
  }
  throw new Error(`Gave up waiting for ${what}${problem}`)
}
