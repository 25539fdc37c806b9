import { build } from 'esbuild'

const loading = (source) => `--import=data:text/javascript,${encodeURIComponent(source)}`

// Compiled here, since tsx would double the time that each start takes.
const options = { bundle: true, write: false, platform: 'node', format: 'esm' }
const [guard] = (await build({ entryPoints: ['test/support/loopback-only.js'], ...options })).outputFiles

/** The arguments that make node run the built command, under the loopback guard. `preload` is a module's source. */
export const built = (preload = '') => [loading(guard.text), loading(preload), 'dist/gatehouse.js']
