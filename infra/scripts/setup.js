// Installs the dependencies unless node_modules has the locked version of each. It must run without them.
import { execFileSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'

const read = (path) => (existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : {})

const { dependencies, devDependencies } = read('package.json')
const { packages } = read('package-lock.json')
const isInstalled = (path) => read(`${path}/package.json`).version === packages[path].version

if (!Object.keys({ ...dependencies, ...devDependencies }).every((name) => isInstalled(`node_modules/${name}`))) {
  execFileSync('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'], {
    stdio: ['ignore', 2, 2],
  })
}
