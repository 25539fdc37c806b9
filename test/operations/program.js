import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { until } from '../../infra/sandbox/processes.ts'

export const PROGRAM = fileURLToPath(new URL('../../dist/gatehouse.js', import.meta.url))

const inherited = () =>
  Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(GATEHOUSE_|NODE_OPTIONS$|NO_COLOR$)/.test(name)),
  )

export function launch(command, args, env) {
  const child = spawn(command, args, { env: { ...inherited(), ...env } })
  const output = { stdout: '', stderr: '' }
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text))
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }))
  const printed = (pattern) => until(`${pattern} in the output`, () => pattern.exec(output.stdout))
  return { child, ended, printed }
}

/** Runs the built program to its end. The words of `line` are its arguments. */
export const gatehouse = (line, env) =>
  launch(process.execPath, [PROGRAM, ...line.split(' ').filter(Boolean)], env).ended

/** Starts one that runs until it is stopped, as it is at the end of the test. */
export function background(t, line, env) {
  const running = launch(process.execPath, [PROGRAM, ...line.split(' ')], env)
  const stop = () => (running.child.kill(), running.ended)
  t.teardown(stop)
  return { ...running, stop }
}
