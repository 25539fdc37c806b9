// The tree of locations is a short cut. Whatever the routes, it must choose what the specification's ordering does.
import fc from 'fast-check'
import t from '../support/tap.js'
import { filter, httpRoute, to } from './manifests.js'
import { serving, startBackends } from './standalone.js'

const SEED = Number(process.env.SEED ?? 20_260_101)
const backends = await startBackends(t)

const paths = fc
  .tuple(fc.array(fc.constantFrom('a', 'b', 'A', 'é', '%0A'), { maxLength: 3 }), fc.constantFrom('', '', '/'))
  .map(([segments, end]) =>
    segments.length > 0 ? `/${segments.map((it) => it.replace('é', '%C3%A9')).join('/')}${end}` : '/',
  )

const rules = fc.record({
  host: fc.constantFrom(undefined, '*.test', '*.b.test', 'a.b.test', 'c.test'),
  type: fc.constantFrom('Exact', 'PathPrefix', 'PathPrefix'),
  value: paths,
  header: fc.constantFrom(undefined, undefined, '1', '2'),
})
const requests = fc.record({
  host: fc.constantFrom('a.b.test', 'x.b.test', 'c.test', 'other'),
  path: paths,
  header: fc.constantFrom('0', '1', '2'),
})

function chosen(all, request) {
  const prefixOf = ({ value }) => value.replace(/\/$/, '')
  const takes = (rule) =>
    (rule.host ?? '*').replace('*', '') ===
      (rule.host?.startsWith('*') ? request.host.slice(1 - rule.host.length) : rule.host ? request.host : '') &&
    (rule.type === 'Exact' ? rule.value === request.path : `${request.path}/`.startsWith(`${prefixOf(rule)}/`)) &&
    (rule.header ?? request.header) === request.header
  const rank = (rule) =>
    [rule.host?.length ?? 0, rule.type === 'Exact' ? 1000 : prefixOf(rule).length, rule.header ? 1 : 0].map((n, i) =>
      i === 0 && rule.host?.[0] !== '*' ? 10 * n : n,
    )
  const better = (a, b) =>
    rank(b)
      .map((n, i) => n - rank(a)[i])
      .find(Boolean) ?? 0
  return all.indexOf(all.filter(takes).sort(better)[0])
}

t.test(`random routes are chosen in order of precedence (seed ${SEED})`, async (t) => {
  for (const [round, all] of fc
    .sample(fc.array(rules, { minLength: 10, maxLength: 60 }), { seed: SEED, numRuns: 6 })
    .entries()) {
    const routes = all.map(({ host, type, value, header }, i) => {
      const match = { path: { type, value }, headers: header && [{ name: 'X', value: header }] }
      const marked = filter('ResponseHeaderModifier', { set: [{ name: 'Rule', value: `${i}` }] })
      return httpRoute(`r${i}`, [to('v1', match, [marked])], { hostnames: host && [host] })
    })
    const { ask } = await serving(t, backends, routes)
    const asked = fc.sample(requests, { seed: SEED + round, numRuns: 150 })
    const answered = []
    for (const { host, path, header } of asked)
      answered.push(Number((await ask(path, { host, headers: { x: header } })).headers.rule ?? -1))
    t.strictSame(
      answered,
      asked.map((request) => chosen(all, request)),
    )
  }
})

t.test('no client can ask for an inner location', async (t) => {
  const { ask, config } = await serving(t, backends, [
    httpRoute('a', [to('v1', { headers: [{ name: 'X', value: '1' }] })]),
  ])
  const [, name] = /location = ([0-9a-f]{16}) /.exec(config)
  for (const path of [`/${name}`, `/../${name}`, name, '/h0/.'])
    t.ok([400, 404].includes((await ask(path)).answer), path)
})
