// Installs the package as a user would, away from the checkout, and runs it. It needs the npm registry, which is why
// it is not a test. The git install is of the last commit. The image's install needs no container engine.
import assert from 'node:assert/strict'
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { tsImport } from 'tsx/esm/api'

const SHIPPED = /^(package\.json|README\.md|LICENSE|config\.schema\.json|(dist|docs|examples|node_modules)\/.+)$/
const TIMEOUT = 15 * 60_000

const npm = (args, cwd) =>
  execFileSync('npm', args, { cwd, encoding: 'utf8', maxBuffer: 2 ** 28, stdio: ['ignore', 'pipe', 'inherit'] })

function pack(directory) {
  const [{ filename, files }] = JSON.parse(npm(['pack', '--json', '--loglevel=error', '--pack-destination', directory]))
  const unexpected = files.map(({ path }) => path).filter((path) => !SHIPPED.test(path))
  assert.deepEqual(unexpected, [], 'the tarball holds only what users need')
  const monitoring = readdirSync('examples/monitoring').map((name) => `examples/monitoring/${name}`)
  const missing = monitoring.filter((wanted) => !files.some(({ path }) => path === wanted))
  assert.deepEqual(missing, [], 'it holds the alert rules and the Grafana dashboard')
  return join(directory, filename)
}

/** Every package under a directory's node_modules, by its path as the lock file writes it. */
function packagesIn(root, parent = '') {
  const directory = `${parent}node_modules`
  const list = (path) => (existsSync(join(root, path)) ? readdirSync(join(root, path)) : [])
  return list(directory)
    .flatMap((name) => (name.startsWith('@') ? list(`${directory}/${name}`).map((own) => `${name}/${own}`) : name))
    .filter((name) => !name.startsWith('.'))
    .flatMap((name) => [`${directory}/${name}`, ...packagesIn(root, `${directory}/${name}/`)])
}

/** A range would let an install take an AWS SDK that has dropped Node 20. */
function checkLocked(project) {
  const read = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'))
  const { packages } = read('package-lock.json')
  assert.ok(!Object.values(packages).some(({ resolved }) => resolved), 'the lock file names no registry')
  const locked = Object.entries(packages).flatMap(([path, { dev, version }]) =>
    path && !dev ? `${path}@${version}` : [],
  )
  const home = join(project, 'node_modules/gatehouse')
  const installed = packagesIn(home).map((path) => `${path}@${read(home, path, 'package.json').version}`)
  assert.deepEqual(installed.sort(), locked.sort(), 'it has the locked dependencies, and none for development')
  const beside = packagesIn(project).filter((path) => !path.startsWith('node_modules/gatehouse'))
  assert.deepEqual(beside, [], 'nothing else is installed')
}

/** Runs the command until it prints `ready`, then `check`, and expects it to end cleanly when asked to. */
async function whileRunning({ project, program, env }, args, ready, check) {
  const child = spawn(program, args, { cwd: project, env, stdio: ['ignore', 'pipe', 'pipe'], timeout: TIMEOUT })
  const closed = once(child, 'close')
  let output = ''
  const started = new Promise((resolve) => {
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (text) => ready.test((output += text)) && resolve())
  })
  try {
    await Promise.race([started, closed])
    assert.match(output, ready, `gatehouse ${args[0]} did not start:\n${output}`)
    await check(output)
  } finally {
    child.kill('SIGTERM')
    await closed
  }
  assert.equal(child.exitCode, 0, `gatehouse ${args[0]} did not stop cleanly:\n${output}`)
}

async function get(url, token) {
  const response = await fetch(url, { headers: token ? { authorization: `Bearer ${token}` } : {} })
  assert.equal(response.status, 200, url)
  return response.text()
}

/** `serve` plans against the sandbox's cluster, from a table of its own. */
function checkServe(install, sandboxConfig) {
  const kubeconfig = join(dirname(sandboxConfig), 'gatehouse.kubeconfig')
  const { cloudflare, nginxGateway } = JSON.parse(readFileSync(sandboxConfig, 'utf8')).clusters.sandbox
  const clusters = { local: { kubeconfig, mode: 'observe', cloudflare, nginxGateway } }
  const config = { listen: { port: 0 }, adminToken: { file: 'token' }, clusters }
  writeFileSync(join(install.project, 'token'), 'package-check\n')
  writeFileSync(join(install.project, 'gatehouse.yaml'), JSON.stringify(config))
  return whileRunning(install, ['serve', '--config', 'gatehouse.yaml'], /"listening"/, async (output) => {
    const [, url] = /"url":"(.+?)"/.exec(output)
    await get(`${url}/healthz`)
    const plan = JSON.parse(await get(`${url}/admin/api/plan`, 'package-check'))
    assert.deepEqual(plan.errors, [])
    assert.notEqual(plan.items.length, 0, 'serve reads the cluster and the cloud')
  })
}

function installFrom(source, project) {
  console.log(`Installing ${source}`)
  mkdirSync(project)
  writeFileSync(join(project, 'package.json'), '{"private": true}')
  npm(['install', '--no-audit', '--no-fund', '--prefer-offline', '--loglevel=error', source], project)
  return { project, program: join(project, 'node_modules/.bin/gatehouse') }
}

/** Runs the Dockerfile's commands on the image's Node, over only the files that .dockerignore lets in. */
async function installAsImage(root) {
  console.log('Installing as the Dockerfile does')
  const captures = (file, pattern) => [...readFileSync(file, 'utf8').matchAll(pattern)].map(([, text]) => text)
  assert.deepEqual([...new Set(captures('Dockerfile', /^FROM node:(\d+)/gm))], ['24'], 'the image has Node 24')
  const [prefix] = captures('Dockerfile', /^COPY --from=build (\S+)/gm)
  const commands = captures('Dockerfile', /^RUN (.+)/gm)
  // Only this path is redirected. Any other would be written to on the machine that runs the check.
  assert.ok(
    commands.some((command) => command.includes(`--prefix ${prefix} `)),
    'the image copies what it installs',
  )
  const { node24 } = await tsImport('../sandbox/lambda/instance.ts', import.meta.url)
  const env = { ...process.env, PATH: dirname(await node24()) + delimiter + process.env.PATH }
  const [source, built, copied] = ['source', 'built', 'copied'].map((name) => join(root, name))

  const context = execFileSync('git', ['ls-files', '-z', ...captures('.dockerignore', /^!(.+)/gm)], {
    encoding: 'utf8',
  })
  for (const file of context.split('\0').filter(Boolean)) cpSync(file, join(source, file))
  const options = { cwd: source, env: { ...env, BUILT: built, npm_config_loglevel: 'error' }, stdio: 'inherit' }
  for (const command of commands) execFileSync('sh', ['-c', command.replaceAll(prefix, '"$BUILT"')], options)

  // The second stage has the install at another path, and no source that a link could lead back to.
  renameSync(built, copied)
  rmSync(source, { recursive: true })
  return { project: join(copied, 'lib'), program: join(copied, 'bin/gatehouse'), env }
}

async function checkInstall(install) {
  const { project } = install
  assert.ok(JSON.parse(readFileSync(join(project, 'node_modules/gatehouse/config.schema.json'))).properties.clusters)
  checkLocked(project)

  await whileRunning(install, ['sandbox'], /Ctrl-C stops/, async (output) => {
    const [url, token, config] = ['Admin URL', 'Admin token', 'Config'].map(
      (label) => new RegExp(`${label}: +(.+)`).exec(output)[1],
    )
    assert.match(await get(url), /<title>Gatehouse/)
    await get(new URL('app.js', url))
    const { matched } = JSON.parse(await get(new URL('api/hosts', url), token))
    assert.ok(matched > 0, 'the sandbox publishes its examples')
    await checkServe(install, config)
  })
  console.log('  sandbox and serve run')
}

const directory = mkdtempSync(join(tmpdir(), 'gatehouse-package-'))
try {
  await checkInstall(installFrom(pack(directory), join(directory, 'from-tarball')))
  await checkInstall(installFrom(`git+${pathToFileURL(process.cwd())}`, join(directory, 'from-git')))
  await checkInstall(await installAsImage(join(directory, 'image')))
} finally {
  rmSync(directory, { recursive: true, force: true })
}
