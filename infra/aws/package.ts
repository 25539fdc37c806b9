import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { copyFile, mkdir, rm, writeFile } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { BAKED_FILE, VALIDATOR_FILE } from '../../lib/app/lambda/baked.ts'
import { FUNCTIONS, type Deployment } from './bake.ts'
import { bundle } from './bundle.ts'
import { stackSettings } from './stack.ts'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))

/** Makes `directory` a service that osls can package: serverless.yml, stack.json, and a folder for each function. */
export async function prepare(deployment: Deployment, directory: string): Promise<void> {
  const json = (value: object) => `${JSON.stringify(value, null, 2)}\n`
  // esbuild would leave the page out without a word.
  if (!existsSync(join(ROOT, 'lib/http/dashboard/assets.generated.js')))
    throw new Error('The dashboard has not been built; run "npm run build"')
  const settings = stackSettings(deployment)
  await rm(directory, { recursive: true, force: true })
  await mkdir(directory, { recursive: true })
  await copyFile(join(ROOT, 'serverless.yml'), join(directory, 'serverless.yml'))
  await writeFile(join(directory, 'stack.json'), json(settings))
  for (const name of FUNCTIONS) {
    await bundle(join(ROOT, 'functions', `${name}.ts`), join(directory, name, 'index.mjs'))
    await writeFile(join(directory, name, BAKED_FILE), json(deployment.functions[name].config))
  }
  await bundle(join(ROOT, 'functions/validate.ts'), join(directory, 'webhook', VALIDATOR_FILE))
}

/** osls has no telemetry and looks for no update, so only a command that needs AWS makes a call. */
export async function osls(directory: string, args: string[]): Promise<void> {
  const program = createRequire(import.meta.url).resolve('osls/bin/serverless.js')
  const env = { AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true', ...process.env }
  const child = spawn(process.execPath, [program, ...args], { cwd: directory, env, stdio: 'inherit' })
  const [code] = (await once(child, 'exit')) as [number | null]
  if (code !== 0) throw new Error(`osls ${args.join(' ')} failed`)
}
