import { execFile } from 'node:child_process'
import { readdir, readFile } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import { promisify } from 'node:util'
import { manifestsIn, type Applied } from '../../infra/sandbox/kubectl.ts'
import { installerEnv } from '../../infra/sandbox/offline.ts'
import { goTools } from '../../infra/sandbox/tools.ts'
import { CRD } from '../../lib/kube/kinds.ts'

/** Runs one of Go's programs in the module, and returns what it prints. */
export async function goTool(program: 'go' | 'gofmt', ...args: string[]): Promise<string> {
  const options = { cwd: 'test/conformance', env: installerEnv() }
  return (await promisify(execFile)(join(await goTools(), program), args, options)).stdout
}

/** Returns the path of the program. */
export async function buildSuite(): Promise<string> {
  const program = resolve('.cache/conformance.test')
  await goTool('go', 'test', '-c', '-vet=off', '-o', program)
  return program
}

/** The experimental channel, at the version in go.mod. Only that channel has retries. */
export async function officialCrds(): Promise<Applied[]> {
  const { Dir } = JSON.parse(await goTool('go', 'mod', 'download', '-json', 'sigs.k8s.io/gateway-api')) as {
    Dir: string
  }
  const directory = join(Dir, 'config/crd/experimental')
  const files = await Promise.all((await readdir(directory)).map((name) => readFile(join(directory, name), 'utf8')))
  return files.flatMap(manifestsIn).filter(({ kind }) => kind === CRD.kind)
}
