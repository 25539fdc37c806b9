import { existsSync } from 'node:fs'
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { messageOf } from '../../lib/contract/index.ts'
import { quote } from '../../lib/support/nginx.ts'
import { cached, condaTools, findProgram, run, say } from './tools.ts'

export interface NginxProgram {
  program: string
  /** The directives that load what the stock image has built in. Give them with `-g`. */
  modules: string
  /** Whether it has `ssl_preread` and TLS in `stream`, as TLSRoutes need. conda-forge's build has neither. */
  routesTls: boolean
}

const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg'
/** The first release with nginx 1.30. */
const SOURCE = `deb [signed-by=${KEYRING}] http://deb.debian.org/debian forky main`
const PACKAGES = ['nginx', 'libnginx-mod-stream']
const LIBRARIES = ['libc6', 'libcrypt1', 'libpcre2-8-0', 'libssl3t64', 'libzstd1', 'zlib1g']

const loading = (directory: string): string => `load_module ${quote(join(directory, 'ngx_stream_module.so'))};`

/** Unpacked with its own C library, so that it needs no root and runs on an older release. */
async function unpackDebian(prefix: string): Promise<void> {
  say(`Unpacking nginx from Debian's packages into ${prefix}`)
  const apt = join(prefix, 'apt')
  await mkdir(join(apt, 'partial'), { recursive: true })
  await writeFile(join(prefix, 'sources.list'), SOURCE)
  const options = Object.entries({
    'Dir::Etc::sourcelist': join(prefix, 'sources.list'),
    'Dir::Etc::sourceparts': '-',
    'Dir::State::lists': apt,
    'Dir::State::status': '/dev/null',
    'Dir::Cache': apt,
  }).map(([name, value]) => `--option=${name}=${value}`)
  await run('apt-get', ['-qq', ...options, 'update'])
  await run('apt-get', ['-qq', ...options, 'download', ...PACKAGES, ...LIBRARIES], apt)
  for (const archive of (await readdir(apt)).filter((name) => name.endsWith('.deb')))
    await run('dpkg-deb', ['--extract', archive, prefix], apt)
  await rm(apt, { recursive: true })

  const platform = (await readdir(join(prefix, 'usr/lib'))).find((name) => name.includes('-linux-')) ?? ''
  const libraries = join(prefix, 'usr/lib', platform)
  const loader = (await readdir(libraries)).find((name) => name.startsWith('ld-linux')) ?? ''
  const launch = `exec "${libraries}/${loader}" --library-path "${libraries}" "${prefix}/usr/sbin/nginx" "$@"`
  await writeFile(join(prefix, 'nginx'), `#!/bin/sh\n${launch}\n`, { mode: 0o755 })
  await run(join(prefix, 'nginx'), ['-v'])
}

async function fromDebian(): Promise<NginxProgram> {
  const prefix = await cached('nginx-debian', unpackDebian)
  return { program: join(prefix, 'nginx'), modules: loading(join(prefix, 'usr/lib/nginx/modules')), routesTls: true }
}

async function fromConda(): Promise<NginxProgram> {
  const prefix = join(await condaTools('nginx', ['nginx']), '..')
  return { program: join(prefix, 'sbin/nginx'), modules: loading(join(prefix, 'lib/nginx/modules')), routesTls: false }
}

async function install(): Promise<NginxProgram> {
  const installed = findProgram('nginx')
  let failure: unknown
  for (const source of findProgram('apt-get') && existsSync(KEYRING) ? [fromDebian, fromConda] : [fromConda]) {
    try {
      return await source()
    } catch (error) {
      say(messageOf((failure = error)))
    }
  }
  if (!installed) throw failure
  return { program: installed, modules: '', routesTls: false }
}

let found: Promise<NginxProgram> | undefined

/** Debian's build, which has every module of the stock image that we use; else conda-forge's; else the one on PATH. */
export const nginxProgram = (): Promise<NginxProgram> => (found ??= install())
