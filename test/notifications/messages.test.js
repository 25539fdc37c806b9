// What is news, how it is worded, and how it is posted. No cluster is needed.
import { bake } from '../../infra/aws/bake.ts'
import { freePort, until } from '../../infra/sandbox/processes.ts'
import { TimerQueue } from '../../lib/app/timer-queue.ts'
import { parseConfig } from '../../lib/config/load.ts'
import { jobKey } from '../../lib/contract/index.ts'
import { FORMATS } from '../../lib/notifications/message.ts'
import { compare } from '../../lib/notifications/news.ts'
import { post } from '../../lib/notifications/post.ts'
import t from '../support/tap.js'
import { SECRET_PATH, startReceiver } from './receiver.js'

const NOTHING = { failing: [], unverified: [], holds: {}, sent: 0 }
const OCCASION = { cluster: 'prod', at: 0, sent: 0, redact: (text) => text.replaceAll('hunter22', '[redacted]') }

/** What is told at each of these moments, each of which is `[hosts, work items]`. */
function told(moments) {
  let believed = NOTHING
  return moments.map(([hosts, items = []]) => {
    const { news, next } = compare(believed, hosts, items)
    believed = next
    return ['failing', 'recovered', 'removed', 'holds'].find((what) => news[what].length > 0) ?? '-'
  })
}

t.test('what is news of a host', async (t) => {
  const hostsIn = (health) =>
    health === 'gone' ? [] : [{ host: 'a', health: health.replace('?', ''), unverified: health.endsWith('?') }]
  for (const [healths, expected] of [
    ['waiting ready leaving gone', '- - - -'],
    ['failing failing ready ready failing', 'failing - recovered - failing'],
    ['failing waiting failing waiting ready', 'failing - - - recovered'],
    ['failing ready? ready? ready', 'failing - - recovered'],
    ['failing? ready? failing?', 'failing - failing'],
    ['failing leaving gone', 'failing removed -'],
    ['failing ready? gone', 'failing - removed'],
  ])
    t.equal(told(healths.split(' ').map((health) => [hostsIn(health)])).join(' '), expected, healths)
})

t.test('what is news of a hold', async (t) => {
  const key = { cluster: 'prod', controller: 'ngrok', name: 'a' }
  const holding = (objects, more) => [[], [{ key, held: objects && { hash: `${objects}`, objects }, ...more }]]
  t.strictSame(told([12, 12, 11, 20, 0, 11].map((it) => holding(it))), ['holds', '-', '-', 'holds', '-', 'holds'])
  t.strictSame(told([holding(12, { observing: {} })]), ['-'], 'a controller that only observes holds nothing')
})

t.test('a message is small and inert, whatever the cluster says', async (t) => {
  const text = `<!channel> @here *bold* <https://example.com|link> & hunter22\n\u001b[2J ${'&'.repeat(2000)}`
  const hosts = Array.from({ length: 1000 }, (_, i) => ({
    ...{ host: `h${i}.example.com`, health: 'failing' },
    cause: { code: 'Broken', message: `${i % 100} ${text}`, fix: text, object: text },
  }))
  const { news } = compare(NOTHING, hosts, [])
  const json = FORMATS.json(news, OCCASION)
  t.fits(json, { summary: 'prod: 1000 hosts failing', counts: { failing: 1000 }, failing: { length: 50 } })
  t.fits(json.failing[0], { message: /^0 <!channel> @here .* & \[redacted\] \[2J &+…$/ })
  t.ok(JSON.stringify(json).length < 100_000)
  t.equal(FORMATS.json(news, { ...OCCASION, at: 5 }).id, json.id, 'a retry has the same id')
  t.not(FORMATS.json(news, { ...OCCASION, sent: 2 }).id, json.id, 'and the same outage another time has not')

  const slack = FORMATS.slack(news, OCCASION)
  t.fits(slack, { mrkdwn: false, text: /&lt;!channel&gt;[^]*Also failing: .* and 910 more$/, blocks: { length: 10 } })
  t.notOk(/[<>]|@here|hunter22|&(?!amp;|lt;|gt;)/.test(JSON.stringify(slack)))
  t.ok(slack.blocks.every(({ text: own }) => own.type === 'plain_text' && own.text.length <= 3000))
})

t.test('a post fails by its cause, and never names the URL', async (t) => {
  const receiver = await startReceiver(t)
  await post(receiver.url.replace('//', '//me:p%40ss@'), { a: 1 }, 60_000)
  const headers = { authorization: `Basic ${btoa('me:p@ss')}`, 'content-type': 'application/json' }
  t.fits(receiver.attempts, [{ url: SECRET_PATH, headers, body: { a: 1 } }])

  const failure = (url, timeout = 60_000) =>
    post(url, {}, timeout).catch(({ message, retryIn }) => ({ message, retryIn }))
  Object.assign(receiver, { status: 429, headers: { 'retry-after': '30' } })
  t.fits(await failure(receiver.url), { message: 'The destination answered 429 Too Many Requests', retryIn: 30_000 })
  Object.assign(receiver, { status: 307, headers: { location: receiver.url } })
  t.fits(await failure(receiver.url), { message: 'The destination answered 307 Temporary Redirect' })
  receiver.status = undefined
  t.fits(await failure(receiver.url, 100), { message: 'The destination did not answer within 0.1s' })
  const closed = `http://127.0.0.1:${await freePort()}${SECRET_PATH}`
  t.fits(await failure(closed), { message: 'The destination cannot be reached (ECONNREFUSED)' })
  t.fits(await failure('not a URL'), { message: /^The url is not usable: expected an https/ })
})

t.test('destinations that hang hold up no pass, and no other destination', async (t) => {
  const queue = new TimerQueue(Date, console)
  const handled = []
  let release
  const hanging = new Promise((resolve) => (release = resolve))
  queue.start(async ({ name }) => (name.startsWith('hangs') ? hanging : void handled.push(name)))
  const clusters = Array.from({ length: 20 }, (_, i) => `c${i}`)
  const jobs = (name) => clusters.map((cluster) => ({ key: jobKey(cluster, { name }), at: 0 }))
  await queue.enqueue([...jobs('hangs'), ...jobs('hangs too'), ...jobs('hangs as well')])
  await queue.enqueue([...jobs('answers'), { key: { cluster: 'c0', controller: 'ngrok', name: 'pass' }, at: 0 }])
  await until('the others to run', () => handled.length === 21)
  t.ok(handled.includes('pass'))
  release()
  await queue.stop()
})

t.test('the configuration', async (t) => {
  const parse = (more) => parseConfig(JSON.stringify({ aws: { region: 'us-east-1' }, clusters: {}, ...more }), 'g.yaml')
  t.throws(
    () => parse({ notifications: [{ url: 'hooks/secret' }] }),
    /notifications\.0\.url: expected an https[^/]*\/\/ URL/,
  )
  t.throws(() => parse({ notifications: [{ url: { env: 'A' }, format: 'teams' }] }), /expected one of json, slack/)
  t.throws(() => parse({ history: { retention: 30 } }), /history\.retention: expected a duration .* such as 30d/)

  const { functions } = await bake(parse({ notifications: [{ url: { env: 'ALERT_URL' } }] }))
  t.strictSame(
    Object.keys(functions).filter((name) => functions[name].parameters.some((it) => it.endsWith('/ALERT_URL'))),
    ['worker'],
    'on AWS, only the worker may read the URL',
  )
})
