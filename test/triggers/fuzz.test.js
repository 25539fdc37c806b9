import fc from 'fast-check'
import assert from 'node:assert/strict'
import { gzipSync } from 'node:zlib'
import { INGRESS } from '../../lib/kube/kinds.ts'
import { readAdmissionReview } from '../../lib/triggers/admission.ts'
import { readAuditBatch } from '../../lib/triggers/audit.ts'
import { BadDelivery, LIMITS, readEach } from '../../lib/triggers/change.ts'
import { openLogDelivery } from '../../lib/triggers/cloudwatch.ts'
import { readEvents } from '../../lib/triggers/events.ts'
import { inflate, parseJson } from '../../lib/triggers/json.ts'
import { readPush } from '../../lib/triggers/pubsub.ts'
import { readWatchEvent } from '../../lib/triggers/watch.ts'
import * as samples from './samples.js'
import t from '../support/tap.js'

const RUNS = { numRuns: Number(process.env.FUZZ_RUNS ?? 500), seed: Number(process.env.FUZZ_SEED ?? 1) }

const source = { cluster: 'prod', watched: [INGRESS] }
const fromLogs = (event) => openLogDelivery(event)?.read('prod') ?? { changes: [], skipped: 0 }

/** For each layer of each format: a good example, and what reads it. */
const PARSERS = {
  'audit batch': [{ items: [samples.auditEvent()] }, (body) => readAuditBatch('prod', body)],
  'admission review': [samples.review(), (body) => readAdmissionReview('prod', body)],
  'Pub/Sub push': [samples.push(samples.logEntry()), (body) => readPush('prod', body)],
  'GKE log entry': [samples.logEntry(), (entry) => readPush('prod', samples.push(entry))],
  'logs event': [samples.logsEvent([]), fromLogs],
  'log data': [
    samples.logData([JSON.stringify(samples.auditEvent())]),
    (data) => fromLogs(samples.compressed(JSON.stringify(data))),
  ],
  Event: [samples.kubeEvent(), (body) => readEvents(source, body)],
  CloudEvent: [samples.cloudEvent(), (body) => readEvents(source, body)],
  'binary CloudEvent': [
    { 'ce-specversion': '1.0', 'ce-kind': 'Ingress', 'ce-name': 'web' },
    (headers) => readEvents(source, undefined, Object(headers)),
  ],
  'watch event': [
    samples.watchEvent(),
    (line) => readEach([line], (event) => readWatchEvent({ cluster: 'prod', kind: INGRESS }, event)),
  ],
}

const awkward = fc.constantFrom('', 'a#b', 'a/b', '*', '__proto__', 'x'.repeat(2000), '\ud800', 'web\n', {
  toString: 1,
})
const anything = fc.oneof(awkward, fc.jsonValue({ maxDepth: 3, stringUnit: 'binary' }))

function pathsIn(value) {
  const children = typeof value === 'object' && value ? Object.entries(value) : []
  return [[], ...children.flatMap(([key, child]) => pathsIn(child).map((path) => [key, ...path]))]
}

function replaced(value, [step, ...rest], by) {
  if (step === undefined) return by
  const copy = Array.isArray(value) ? [...value] : { ...value }
  copy[step] = replaced(copy[step], rest, by)
  return copy
}

/** The example with a few of its parts replaced, which reaches further into a parser than noise does. */
const damaged = (example) =>
  fc
    .array(fc.tuple(fc.constantFrom(...pathsIn(example)), anything), { minLength: 1, maxLength: 3 })
    .map((edits) => edits.reduce((value, [path, by]) => replaced(value, path, by), example))

function unlessRefused(read) {
  try {
    return read()
  } catch (error) {
    if (error instanceof BadDelivery) return undefined
    throw error
  }
}

/** Names become parts of the table's keys, where "#", "/" and "*" mean something. */
function assertSafe({ cluster, group, resource, namespace = '', name = '', cause = '' }) {
  assert.equal(cluster, 'prod')
  assert.ok(resource)
  for (const part of [group, resource, namespace, name]) assert.ok(part.length <= 253 && !/[#/*\s]/.test(part), part)
  assert.ok(cause.length <= 100 && cause.isWellFormed())
}

for (const [format, [example, read]] of Object.entries(PARSERS)) {
  t.test(`a damaged ${format} is refused, skipped or read safely`, async (t) => {
    const property = fc.property(damaged(example), (body) => {
      unlessRefused(() => read(body))?.changes.forEach(assertSafe)
    })
    t.doesNotThrow(() => fc.assert(property, RUNS))
  })
}

t.test('a bad item never loses its neighbours', async (t) => {
  const batches = [
    [samples.auditEvent(), (items) => readAuditBatch('prod', { items })],
    [samples.auditEvent(), (items) => fromLogs(samples.logsEvent(items.map((item) => JSON.stringify(item))))],
    [samples.cloudEvent(), (items) => readEvents(source, items)],
  ]
  for (const [good, read] of batches) {
    const property = fc.property(damaged(good), (bad) => {
      const { changes } = read([good, bad, good])
      assert.deepEqual([changes[0], changes.at(-1)], Array(2).fill({ ...samples.WEB, cause: 'id' }))
      assert.ok(changes.length >= 2)
    })
    t.doesNotThrow(() => fc.assert(property, RUNS))
  }
})

t.test('any bytes are parsed or refused, and brackets in strings count for nothing', async (t) => {
  const noise = fc.property(fc.uint8Array(), (bytes) => {
    unlessRefused(() => parseJson(Buffer.from(bytes).toString()))
    unlessRefused(() => inflate(Buffer.concat([gzipSync('').subarray(0, 10), bytes])))
  })
  t.doesNotThrow(() => fc.assert(noise, RUNS))
  const escapes = fc.string({ unit: fc.constantFrom('\\', '"', '[', 'a') })
  const quoted = fc.property(escapes, escapes, (first, second) => {
    const value = [first, second + '['.repeat(LIMITS.nesting + 1)]
    assert.deepEqual(parseJson(JSON.stringify(value)), value)
  })
  t.doesNotThrow(() => fc.assert(quoted, RUNS))
})

t.test('the limits', async (t) => {
  const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth)
  const deepItem = `{"items":[${nested(10_000)},${JSON.stringify(samples.auditEvent())}]}`
  t.fits(readAuditBatch('prod', parseJson(deepItem)), { changes: [samples.WEB], skipped: 1 })
  t.throws(() => parseJson(nested(LIMITS.nesting + 1)), { statusCode: 400, message: /nested more than 10240/ })
  t.throws(() => parseJson(`[${'{},'.repeat(LIMITS.values)}{}]`), { statusCode: 413, message: /1000000 values/ })
  t.throws(() => readAuditBatch('prod', { items: Array(LIMITS.items + 1).fill(0) }), { statusCode: 413 })

  // Eight gigabytes, which could not be inflated in full, and then a fault that inflating in full would have found.
  const bomb = Buffer.concat([...Array(1024).fill(gzipSync(Buffer.alloc(8 * 2 ** 20))), gzipSync('x').subarray(0, 12)])
  t.throws(() => openLogDelivery({ awslogs: { data: bomb.toString('base64') } }), {
    statusCode: 413,
    message: /16 MiB when inflated/,
  })
})

t.test('a syntax error quotes nothing of the body', async (t) => {
  for (const body of [
    '{"token": canary}',
    `{"padding": "${'x'.repeat(99)}", "token": canary, "more": "${'x'.repeat(99)}"}`,
  ])
    t.throws(() => parseJson(body), { message: /^The body is not JSON: Unexpected token 'c'$/ })
})
