import { spawn } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { mkdir, readdir, readFile, realpath, rm, writeFile } from 'node:fs/promises'
import { homedir } from 'node:os'
import { delimiter, dirname, join } from 'node:path'
import { parse } from 'yaml'
import { messageOf } from '../../lib/contract/index.ts'
import { until } from './processes.ts'

const ENVTEST_INDEX = 'https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/main/envtest-releases.yaml'
const ENVTEST_VERSION = 'v1.34.1'

export const say = (line: string) => process.stderr.write(`${line}\n`)

export const cacheDirectory = (): string => join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'gatehouse')

export function findProgram(name: string, directories = (process.env.PATH ?? '').split(delimiter)): string | undefined {
  return directories
    .filter(Boolean)
    .map((directory) => join(directory, name))
    .find((path) => existsSync(path))
}

export async function run(program: string, args: string[], cwd?: string, env?: NodeJS.ProcessEnv): Promise<void> {
  const [code] = (await once(spawn(program, args, { cwd, env, stdio: ['ignore', 2, 2] }), 'exit')) as [number | null]
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} failed`)
}

/** Fills a directory of the cache once, however many processes want it at the same time. */
export async function cached(name: string, fill: (directory: string) => Promise<void>): Promise<string> {
  const directory = join(cacheDirectory(), name)
  const [done, lock] = [`${directory}.complete`, `${directory}.lock`]
  const isComplete = () => existsSync(done) && existsSync(directory)
  if (isComplete()) return directory
  await mkdir(cacheDirectory(), { recursive: true })
  await until(`the lock ${lock}`, () => takeLock(lock), 1_200_000)
  try {
    if (isComplete()) return directory
    await rm(directory, { recursive: true, force: true })
    await fill(directory)
    await writeFile(done, '')
    return directory
  } finally {
    await rm(lock, { force: true })
  }
}

async function takeLock(lock: string): Promise<boolean> {
  try {
    await writeFile(lock, String(process.pid), { flag: 'wx' })
    return true
  } catch {
    const holder = Number(await readFile(lock, 'utf8'))
    try {
      // Signal 0 only asks whether the process exists.
      if (holder > 0) process.kill(holder, 0)
    } catch {
      await rm(lock, { force: true })
    }
    return false
  }
}

/** The `bin` directory of a cached conda-forge environment with these packages. */
export async function condaTools(name: string, packages: string[]): Promise<string> {
  const directory = await cached(name, async (prefix) => {
    const conda = ['micromamba', 'mamba', 'conda'].map((program) => findProgram(program)).find(Boolean)
    if (!conda)
      throw new Error(`${packages.join(', ')} cannot be installed: none of micromamba, mamba and conda is on PATH`)
    say(`Installing ${packages.join(', ')} from conda-forge into ${prefix}`)
    await run(conda, [
      'create',
      '--yes',
      '--prefix',
      prefix,
      '--override-channels',
      '--channel',
      'conda-forge',
      ...packages,
    ])
  })
  return join(directory, 'bin')
}

async function download(url: string): Promise<Buffer> {
  const response = await fetch(url)
  if (!response.ok || !response.body) throw new Error(`${url} answered ${response.status}`)
  const chunks: Uint8Array[] = []
  let size = 0
  for await (const chunk of response.body as AsyncIterable<Uint8Array>) {
    chunks.push(chunk)
    if ((size + chunk.length) >> 23 > size >> 23) say(`  ${(size + chunk.length) >> 20} MiB`)
    size += chunk.length
  }
  return Buffer.concat(chunks)
}

/** The official envtest release, checked against the SHA-512 in its index. It has no kube-controller-manager. */
export function envtestTools(index = ENVTEST_INDEX): Promise<string> {
  return cached(`envtest-${ENVTEST_VERSION}`, async (directory) => {
    const file = `envtest-${ENVTEST_VERSION}-${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}.tar.gz`
    type Index = {
      releases: Record<string, Record<string, { hash: string; selfLink: string } | undefined> | undefined>
    }
    const release = (parse((await download(index)).toString()) as Index).releases[ENVTEST_VERSION]?.[file]
    if (!release) throw new Error(`${index} does not list ${file}`)
    say(`Downloading ${release.selfLink} into ${directory}`)
    const archive = await download(release.selfLink)
    if (createHash('sha512').update(archive).digest('hex') !== release.hash)
      throw new Error(`${file} does not match its checksum`)
    await mkdir(directory)
    await writeFile(join(directory, file), archive)
    await run('tar', ['-xzf', join(directory, file), '--strip-components=2', '-C', directory])
    await rm(join(directory, file))
  })
}

export interface ControlPlaneTools {
  etcd: string
  apiServer: string
  controllerManager?: string
  kubectl?: string
}

function toolsIn(directories?: string[]): ControlPlaneTools | undefined {
  const [etcd, apiServer, controllerManager, kubectl] = [
    'etcd',
    'kube-apiserver',
    'kube-controller-manager',
    'kubectl',
  ].map((name) => findProgram(name, directories))
  return etcd && apiServer ? { etcd, apiServer, controllerManager, kubectl } : undefined
}

/** From KUBEBUILDER_ASSETS or PATH, else from conda-forge, else from the envtest release. */
export async function controlPlaneTools(): Promise<ControlPlaneTools> {
  const given = toolsIn([process.env.KUBEBUILDER_ASSETS ?? '', ...(process.env.PATH ?? '').split(delimiter)])
  if (given) return given
  const directory = await condaTools('control-plane', [
    'kubernetes-server=1.34',
    'kubernetes-client=1.34',
    'etcd',
  ]).catch((error: unknown) => {
    say(messageOf(error))
    return envtestTools()
  })
  const installed = toolsIn([directory])
  if (!installed) throw new Error(`${directory} lacks etcd or kube-apiserver; remove it, or set KUBEBUILDER_ASSETS`)
  return installed
}

/** The directory of `go` and `gofmt`: from PATH, else from conda-forge. */
export async function goTools(): Promise<string> {
  const installed = findProgram('go')
  return installed ? dirname(await realpath(installed)) : condaTools('go', ['go-nocgo=1.26'])
}

export const prometheusProgram = async (): Promise<string> =>
  join(await condaTools('prometheus', ['prometheus']), 'prometheus')

/** conda-forge's Prometheus comes without it. From PATH, else unpacked from apt's package, which needs no root. */
export async function promtoolProgram(): Promise<string> {
  const installed = findProgram('promtool')
  if (installed) return installed
  const directory = await cached('promtool', async (prefix) => {
    if (!findProgram('apt-get')) throw new Error('promtool is not on PATH, and there is no apt-get to fetch it with')
    say(`Unpacking promtool from apt's package into ${prefix}`)
    await mkdir(prefix)
    const download = (name: string) => run('apt-get', ['download', name], prefix)
    // It has had a package of its own since Debian 13.
    await download('promtool').catch(() => download('prometheus'))
    for (const archive of await readdir(prefix)) await run('dpkg-deb', ['--extract', archive, '.'], prefix)
  })
  return join(directory, 'usr/bin/promtool')
}

/** Alpine's shell and tools. From PATH, else unpacked from apt's package. */
export async function busyboxProgram(): Promise<string> {
  const installed = findProgram('busybox')
  if (installed) return installed
  const directory = await cached('busybox', async (prefix) => {
    say(`Unpacking BusyBox from apt's package into ${prefix}`)
    await mkdir(prefix)
    await run('apt-get', ['download', 'busybox'], prefix)
    for (const archive of await readdir(prefix)) await run('dpkg-deb', ['--extract', archive, '.'], prefix)
  })
  return findProgram('busybox', [join(directory, 'bin')]) ?? join(directory, 'usr/bin/busybox')
}

export const helmProgram = async (): Promise<string> =>
  findProgram('helm') ?? join(await condaTools('helm', ['kubernetes-helm']), 'helm')
