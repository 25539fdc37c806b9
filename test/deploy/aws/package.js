import { execFile } from 'node:child_process'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { node24 } from '../../../infra/sandbox/lambda/instance.ts'
import { awsTools } from '../../../infra/sandbox/moto.ts'

const run = promisify(execFile)

/** Node 24 loads it without tsx. */
export const LOOPBACK_ONLY = `--import=${new URL('../../support/loopback-only.js', import.meta.url).href}`

const python = async (...args) => run(join(await awsTools(), 'python'), args)

/** What `npm run package` runs, failing at any connection that leaves loopback. */
export async function packageStack(out, config) {
  const args = ['--import=tsx', 'infra/aws/main.ts', 'package', '--out', out, ...(config ? ['--config', config] : [])]
  const env = { ...process.env, HOME: `${out}-home`, NODE_OPTIONS: LOOPBACK_ONLY }
  const { stdout } = await run(await node24(), args, { env })
  const file = join(out, 'cloudformation-template-update-stack.json')
  return { stdout, file, template: JSON.parse(await readFile(file, 'utf8')) }
}

export async function unpack(out, name) {
  const directory = join(out, `${name}-unpacked`)
  await python('-m', 'zipfile', '--extract', join(out, `${name}.zip`), directory)
  return directory
}

/** cfn-lint's findings, warnings included. */
export const lint = (file) =>
  python('-c', 'from cfnlint.runner import main; main()', file).then(
    ({ stdout }) => stdout,
    ({ stdout, message }) => stdout || message,
  )
