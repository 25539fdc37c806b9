import fc from 'fast-check'
import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { parse as parseYaml, stringify } from 'yaml'
import { ConfigError } from '../../lib/config/load.ts'
import { dataOf, readTree } from '../../lib/config/tree.ts'
import t, { containing } from '../support/tap.js'
import { edited, parse, SAMPLE } from './sample.js'

const runs = { numRuns: Number(process.env.FUZZ_RUNS ?? 500), seed: Number(process.env.FUZZ_SEED ?? 1) }

const PIECES = [
  ...'[]{}:,-?&*!|>\'"%@`#\\\t\n\r\0\uFEFF ',
  ...['\n  ', ': ', '- ', '<<: ', '&a ', '*a', '!!binary ', '!!set ', '!!int ', '---\n', '...\n', '%YAML 1.1\n'],
  ...['null', '~', '0', '1e999', '.nan', 'yes', '{}', '[]', '__proto__', 'constructor', 'clusters', 'env'],
]
const noise = fc.array(fc.constantFrom(...PIECES), { maxLength: 5 }).map((pieces) => pieces.join(''))

/** The refusal, if there is one. Anything but a ConfigError with a line is a crash. */
function attempt(source) {
  try {
    parse(source)
    return ''
  } catch (error) {
    if (error instanceof ConfigError && /^gatehouse\.yaml:[1-9]\d*: \S/.test(error.message)) return error.message
    throw error
  }
}

const holds = (t, ...property) => t.doesNotThrow(() => fc.assert(fc.property(...property), runs))

t.test('a damaged file is read, or refused with a line', async (t) => {
  const cut = fc.record({ at: fc.nat(SAMPLE.length), length: fc.nat(12), put: noise })
  const damage = (text, { at, length, put }) => text.slice(0, at) + put + text.slice(at + length)
  holds(t, fc.array(cut, { minLength: 1, maxLength: 4 }), (cuts) => void attempt(cuts.reduce(damage, SAMPLE)))
  const anything = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.array(noise).map((parts) => parts.join('')),
  )
  holds(t, anything, (source) => void attempt(source))
})

t.test('so is any value under any key', async (t) => {
  const lines = SAMPLE.split('\n').filter((line) => /^ *\w+: /.test(line))
  holds(t, fc.constantFrom(...lines), fc.json({ maxDepth: 3 }), (line, json) => {
    attempt(edited(line, `${line.split(':')[0]}: ${json}`))
  })
})

t.test('a secret is never echoed, whatever is wrong around it', async (t) => {
  const places = ['adminToken: @', 'adminToken: "@"', 'adminToken: [@]', 'adminToken: {env: @}', 'listen: {port: @}']
  holds(t, fc.constantFrom(...places), noise, noise, (place, before, after) => {
    const source = `clusters: {}\n${place.replace('@', () => `${before}canary${after}`)}\n`
    // Followed by a colon it is a key, and keys are named.
    fc.pre(!after.includes(':') && !before.includes('?'))
    return !attempt(source).includes('canary')
  })
})

t.test('aliases are expanded as the YAML library expands them', async (t) => {
  const value = fc.jsonValue({ maxDepth: 3 }).filter((json) => !/__proto__|<</.test(JSON.stringify(json)))
  holds(t, value, value, (shared, other) => {
    const source = stringify({ a: shared, b: [other, { c: shared }] })
    return JSON.stringify(dataOf(readTree(source))) === JSON.stringify(parseYaml(source))
  })
})

t.test('beyond a limit the refusal fits in a small heap', async (t) => {
  const lines = (count, line) => Array.from({ length: count }, (_, i) => line(i)).join('\n')
  const doubling = (form) => `x-0: &a0 {k: v}\n${lines(30, (i) => `x-${i + 1}: &a${i + 1} ${form(`*a${i}`)}`)}`
  const cases = {
    brackets: ['['.repeat(1_000_000), 'nested more than 64 levels'],
    dashes: ['- '.repeat(500_000), 'nested more than 64 levels'],
    indentation: [lines(1000, (i) => `${' '.repeat(i)}a:`), 'nested more than 64 levels'],
    cycle: ['clusters: &a {b: *a}', 'an alias contains itself'],
    aliases: [doubling((alias) => `[${alias}, ${alias}]`), 'more than 100,000 values'],
    merges: [doubling((alias) => `{<<: [${alias}, ${alias}]}`), 'more than 100,000 values'],
    strings: [`a: &a ${'x'.repeat(500_000)}\nb: [${'*a,'.repeat(10_000)}]`, 'more than 4 MiB'],
    items: [`[${'1,'.repeat(500_000)}]`, 'more than 250,000 YAML tokens'],
    keys: [lines(30_000, (i) => `k${i}: 1`), 'and 29981 more'],
    errors: [']\n'.repeat(100_000), 'not valid YAML'],
    documents: ['---\n'.repeat(100_000), 'expected one YAML document'],
    commas: [`[${','.repeat(240_000)}]`, 'not valid YAML'],
    mistakes: [`adminToken: [${'[],'.repeat(45_000)}]`, 'expected a secret'],
    slashes: [`state: {endpoint: "https://a${'/'.repeat(1_000_000)}b"}`, 'expected table beside'],
  }
  const directory = t.testdir(Object.fromEntries(Object.entries(cases).map(([name, [source]]) => [name, source])))
  const script = `
    import { loadConfig } from './lib/config/load.ts'
    const refusals = []
    for (const file of process.argv.slice(1)) await loadConfig(file).catch((error) => refusals.push(error.message))
    console.log(JSON.stringify(refusals))`
  const files = Object.keys(cases).map((name) => join(directory, name))
  const flags = ['--max-old-space-size=192', '--import=tsx', '--input-type=module', '--eval', script]
  const refusals = JSON.parse((await promisify(execFile)(process.execPath, [...flags, ...files])).stdout)
  Object.entries(cases).forEach(([name, [, expected]], index) => t.fits(refusals[index], containing(expected), name))
})
