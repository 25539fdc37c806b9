// A bundle is a line with its version, and then a gzipped archive of nginx.conf and the site's files.
import { gzipSync } from 'node:zlib'
import { digest, sha256 } from '../../../support/hash.ts'
import { MOST_BYTES, TooLarge } from '../children/configuration.ts'
import { tar } from './tar.ts'

/** It is unpacked into the pod's memory, and every worker holds what nginx makes of it. */
const MOST_UNPACKED_BYTES = 16 * 1024 * 1024

/** `<serial>-<hash of nginx.conf>-<hash of the files>`. The serial number tells a pod which of two copies is newer. */
const VERSION = /^[1-9]\d{0,14}-[\da-f]{10}-[\da-f]{10}$/
const LONGEST_VERSION = 37

const serialOf = (version: string): number => Number.parseInt(version)
export const filesIn = (version: string): string => version.slice(-10)
export const hashOfFiles = (files: Record<string, string>): string => digest(files, 10)

export function versionOf(bundle: Buffer | undefined): string | undefined {
  const [line = ''] = bundle?.toString('latin1', 0, LONGEST_VERSION + 1).split('\n') ?? []
  return VERSION.test(line) ? line : undefined
}

export interface Content {
  config: string
  files: Record<string, string>
}

/** The newest of the known versions if it has this content, and else the one after it. */
export function versionFor({ config, files }: Content, known: (string | undefined)[]): string {
  const hashes = `${sha256(config).slice(0, 10)}-${hashOfFiles(files)}`
  const [newest = '0'] = known
    .filter((version = '') => VERSION.test(version))
    .map(String)
    .sort((a, b) => serialOf(b) - serialOf(a))
  return newest.endsWith(hashes) ? newest : `${serialOf(newest) + 1}-${hashes}`
}

/** Throws `TooLarge`. */
export function pack(version: string, { config, files }: Content): Buffer {
  const names = Object.keys(files).sort()
  const archive = tar([
    ['nginx.conf', config],
    ...names.map((name): [string, string] => [`files/${name}`, files[name] ?? '']),
  ])
  const what = "nginx's configuration and certificates would take"
  if (archive.length > MOST_UNPACKED_BYTES)
    throw new TooLarge(`${what} ${archive.length} bytes, and a pod takes ${MOST_UNPACKED_BYTES}`)
  const bundle = Buffer.concat([Buffer.from(`${version}\n`), gzipSync(archive)])
  if (bundle.length > MOST_BYTES)
    throw new TooLarge(`${what} ${bundle.length} bytes when compressed, and a Secret holds ${MOST_BYTES}`)
  return bundle
}
