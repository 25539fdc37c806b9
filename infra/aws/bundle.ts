import { build, type BuildOptions, type Metafile } from 'esbuild'

/** One file for Node 24, with the AWS clients in it: the runtime's own are of no fixed version, and slower to load. */
export const BUNDLING = {
  bundle: true,
  minify: true,
  platform: 'node',
  target: 'node24',
  format: 'esm',
  // The AWS SDK can be shaken only in its ES modules.
  mainFields: ['module', 'main'],
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
  },
  legalComments: 'eof',
  logLevel: 'error',
  metafile: true,
} satisfies BuildOptions

export async function bundle(entry: string, outfile: string): Promise<Metafile> {
  return (await build({ ...BUNDLING, entryPoints: [entry], outfile })).metafile
}
