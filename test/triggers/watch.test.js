import { once } from 'node:events'
import { createServer } from 'node:http'
import { until } from '../../infra/sandbox/processes.ts'
import { directly } from '../../lib/app/dispatcher.ts'
import { KubeApi } from '../../lib/kube/api.ts'
import { INGRESS } from '../../lib/kube/kinds.ts'
import { Watch } from '../../lib/triggers/watch.ts'
import t from '../support/tap.js'

const refusal = (code, object) => [code, { code, ...object }]
const sent = (type, object) => [200, { type, object }]
const FORBIDDEN = refusal(403, { reason: 'Forbidden', message: 'cannot watch' })
const TOO_LARGE = { code: 504, details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } }

/** Lists work, and each watch gets the next of these answers. Returns what happened, once they are used up. */
async function watching(answers) {
  const seen = { resyncs: 0, versions: [], logged: [], health: [] }
  const server = createServer(({ url }, response) => {
    const version = new URL(url, 'http://127.0.0.1').searchParams.get('resourceVersion')
    if (version && seen.versions.push(version) > answers.length) return
    const list = [200, { metadata: { resourceVersion: `list${seen.resyncs + 1}` } }]
    const [status, body] = version ? answers[seen.versions.length - 1] : list
    response.writeHead(status, { 'content-type': 'application/json' }).end(`${JSON.stringify(body)}\n`)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const credentials = { server: `http://127.0.0.1:${server.address().port}`, headers: {}, tls: {} }
  const api = new KubeApi(async () => credentials, directly)
  const note = ({ error }, message) => seen.logged.push(error ?? message)
  const log = { debug() {}, info: note, warn: note }
  const stop = new AbortController()
  const onHealth = (error) => seen.health.push(error?.message ?? 'works')
  const parts = { api, log, receive: async () => {}, onGap: () => seen.resyncs++, onHealth }
  const running = new Watch({ cluster: 'prod', kind: INGRESS }, parts).run(stop.signal)
  await until('every answer to be used', () => seen.versions.length > answers.length)
  stop.abort()
  await Promise.all([running, api.close()])
  server.close().closeAllConnections()
  return seen
}

t.test('only a version that the server cannot go on from causes a resync, and trouble is logged once', async (t) => {
  const gap = { resyncs: 2, versions: ['list1', 'list2'], logged: [], health: [] }
  const noGap = (...logged) => ({ resyncs: 1, versions: ['list1', 'list1'], logged, health: [] })
  const cases = [
    [
      [FORBIDDEN, FORBIDDEN, sent('BOOKMARK', { metadata: { resourceVersion: '7' } })],
      {
        resyncs: 1,
        versions: ['list1', 'list1', 'list1', '7'],
        logged: ['cannot watch', 'the watch works again'],
        health: ['cannot watch', 'works'],
      },
    ],
    [[refusal(503, { message: 'busy' })], noGap('busy')],
    [[sent('ERROR', { code: 500, message: 'etcd' })], noGap('etcd')],
    [[refusal(404)], { ...noGap(), health: ['works'] }],
    [[refusal(410)], gap],
    [[sent('ERROR', { code: 410 })], gap],
    [[sent('ERROR', TOO_LARGE)], gap],
  ]
  await Promise.all(cases.map(async ([answers, expected]) => t.strictSame(await watching(answers), expected)))
})
