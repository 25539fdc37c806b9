// Makes what the package ships: the dashboard's files as a module, dist/ and config.schema.json.
import { build } from 'esbuild'
import { readFile, rm, writeFile } from 'node:fs/promises'
import { basename } from 'node:path'
import { tsImport } from 'tsx/esm/api'

const DASHBOARD = 'lib/http/dashboard'
const BUNDLED = ['preact', '@tanstack/preact-query', '@tanstack/query-core']

/** The page contains these packages, and their licences ask to be passed on with them. */
async function notices() {
  const notice = async (name) => `/*! ${name}\n${await readFile(`node_modules/${name}/LICENSE`, 'utf8')}*/`
  return (await Promise.all(BUNDLED.map(notice))).join('\n')
}

/** What a user calls each type of resource, so that the page needs no list of its own. */
async function typeLabels() {
  const { RESOURCE_TYPES } = await tsImport('../../lib/controllers/index.ts', import.meta.url)
  return Object.fromEntries([...RESOURCE_TYPES].map(([type, declared]) => [type, declared.describe('').label]))
}

async function buildDashboard() {
  const { outputFiles } = await build({
    entryPoints: ['app.tsx', 'app.css', 'index.html', 'icon.svg'].map((name) => `${DASHBOARD}/browser/${name}`),
    loader: { '.html': 'copy', '.svg': 'copy' },
    define: { TYPE_LABELS: JSON.stringify(await typeLabels()) },
    footer: { js: await notices() },
    outdir: 'dist',
    write: false,
    bundle: true,
    minify: true,
    format: 'esm',
    target: ['chrome120', 'firefox121', 'safari17.5'],
    logLevel: 'warning',
  })
  const assets = Object.fromEntries(outputFiles.map(({ path, text }) => [basename(path), text]))
  await writeFile(`${DASHBOARD}/assets.generated.js`, `export default ${JSON.stringify(assets, null, 2)}\n`)
}

/** Our own code only. Dependencies stay in node_modules. */
async function buildCommand() {
  await rm('dist', { recursive: true, force: true })
  await build({
    entryPoints: { gatehouse: 'lib/cli/main.ts' },
    outdir: 'dist',
    bundle: true,
    splitting: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    target: 'node20',
    logLevel: 'warning',
  })
}

async function buildSchema() {
  const { jsonSchema } = await tsImport('../../lib/config/json-schema.ts', import.meta.url)
  await writeFile('config.schema.json', `${JSON.stringify(jsonSchema(), null, 2)}\n`)
}

await buildDashboard()
await Promise.all([buildCommand(), buildSchema()])
