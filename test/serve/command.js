import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { until } from '../../infra/sandbox/processes.ts'
import { built } from '../support/built.js'

/** Starts the built command. `limit` is a shell command to run before it. */
export function gatehouse(t, args, { env, limit = ':', preload } = {}) {
  const node = [process.execPath, ...built(preload)]
  const child = spawn('/bin/sh', ['-c', `${limit}; exec "$@"`, 'sh', ...node, ...args], {
    env: { ...process.env, ...env },
  })
  const output = { stdout: '', stderr: '' }
  for (const name of Object.keys(output)) child[name].on('data', (text) => (output[name] += text))
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }))
  t.teardown(() => (child.kill('SIGKILL'), ended))
  async function listening() {
    const url = () => /"url":"(.+?)"/.exec(output.stdout)?.[1]
    await until('serve to listen', () => url() ?? child.exitCode !== null)
    if (!url()) throw new Error(`serve has ended: ${(await ended).stderr}`)
    return url()
  }
  return { child, output, ended, listening }
}
